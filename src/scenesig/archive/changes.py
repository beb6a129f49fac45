"""What has changed in an archive since its last run."""

import os
from collections.abc import Iterable
from dataclasses import asdict

from scenesig.archive.place import SEEN
from scenesig.archive.results import Totals
from scenesig.archive.seen import Seen, Snapshot, tree_digest
from scenesig.archive.settings import Settings
from scenesig.archive.state import State
from scenesig.files.link_moves import is_as_recorded
from scenesig.files.link_record import RECORD_NAME, LinkRecord, read_record
from scenesig.files.undo_log import content_of, digest_of
from scenesig.images.walk import find_images
from scenesig.labels.link_edits import current_record
from scenesig.version import __version__


class Changes:
    """A look at everything, taken before any of it is read.

    Attributes
    ----------
    context
        A digest of each thing that bears on more than one photo.
    photos
        Those that are new or changed; nothing, if all must be looked at.
    totals
        Those of the last run, if nothing at all has changed.
    """

    def __init__(self, state: State, settings: Settings) -> None:
        self._state = state
        self._links = links = settings.links
        self.listing = find_images(state.archive.folder)
        self._snapshot = Snapshot(self.listing)
        self._record = os.path.join(links, RECORD_NAME) if links else ""
        outputs = filter(None, [self._record, settings.out, settings.report, settings.save_model])
        inputs = settings.sources() + ([os.fspath(settings.model)] if settings.model else [])
        self.context = {
            "version": __version__,
            "folder": str(state.archive.folder),
            "inputs": tree_digest(inputs),
            **state.digests,
            **{os.fspath(path): digest_of(content_of(path)) for path in outputs},
        }
        seen = Seen.read(state.path(SEEN))
        is_same = (seen.context, state.settings) == (self.context, settings)
        is_same = is_same and (not links or is_as_recorded(links))
        self.photos = set(self._snapshot.unseen(seen.marks)) if is_same else None
        is_idle = self.photos == set() and len(seen.marks) == len(self.listing.paths)
        self.totals = Totals(**seen.totals) if is_idle else None
        reader = read_record if is_same else current_record
        self._moves = _moves_in(reader(links)) if links and not is_idle else set()

    def note_dealt_with(self, totals: Totals, skipped: Iterable[str]) -> None:
        """Note it for the next run, which is to try the `skipped` photos again."""
        log = self._state.log
        self._snapshot.renew(log.written, log.stamps_before)
        context = {name: log.written.get(name, digest) for name, digest in self.context.items()}
        if self._links and not _moves_in(read_record(self._links)) <= self._moves:
            del context[self._record]  # a link was moved during the run, and has yet to be learnt
        seen = Seen(self._snapshot.marks_without(set(skipped)), context, asdict(totals))
        seen.write(self._state.path(SEEN))


def _moves_in(record: LinkRecord) -> set[tuple[str, str]]:
    return {(entry.folder, entry.sample) for entry in record.files if entry.is_moved}
