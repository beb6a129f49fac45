"""The page on an archive: it starts from what that remembers, and writing is an `update`."""

import os
from collections.abc import Callable
from dataclasses import replace

from scenesig.archive.examples import copy_of
from scenesig.archive.place import EXAMPLES, LABELS, Archive
from scenesig.archive.settings import Settings, merged
from scenesig.archive.state import State
from scenesig.catalogues.changes import TOO_MANY
from scenesig.collection import Extractor
from scenesig.errors import TooManyRemovals
from scenesig.files.text import readable
from scenesig.labelling.cards import Json
from scenesig.labelling.finishing import Earlier, summary_of
from scenesig.labelling.knowledge import Knowledge
from scenesig.labels.names import DEFAULT_GROUP, label_key
from scenesig.search.words import parse_words
from scenesig.workflows import update


class ArchiveFinisher:
    """`given` are the page's own options, which the archive remembers from the first writing."""

    def __init__(
        self, archive: Archive, given: Settings, new_extractor: Callable[[], Extractor]
    ) -> None:
        self._archive = archive
        self._given = given
        self._new_extractor = new_extractor
        self._read()

    def choices(self) -> Json:
        settings = self.settings
        return {"isArchive": True, "hasXmp": settings.xmp or settings.lightroom}

    def write(self, knowledge: Knowledge, choices: Json) -> Json:
        """It needs no preview, as it can be undone."""
        shown = set(map(label_key, knowledge.answers))
        with self._new_extractor() as extractor:
            try:
                result = update(
                    self.archive.folder,
                    replace(self._given, xmp=choices["output"] == "tags"),
                    state=self.archive.state,
                    dropped=[x for x in self._learnt if label_key(x) not in shown],
                    confirmed=list(knowledge.answers),
                    force=choices["force"],
                    extractor=extractor,
                )
            except TooManyRemovals as error:
                lines = [x.replace(TOO_MANY, "") for x in error.lines()[1:]]
                return {"needsForce": True, "notes": ["Many tags would go:", *lines]}
        knowledge.store.forget_former_tags()  # the archive may take up such a name again
        self._read()
        notes = [f"The report is {readable(str(result.report))}.", "scenesig undo takes this back."]
        return summary_of(result.publication) | {
            "isDone": True,
            "tags": result.tags,
            "notes": notes,
        }

    def _read(self) -> None:
        state = State(self._archive)
        self.archive = state.archive
        self.settings = settings = merged(state.settings, self._given)
        self._learnt = state.learnt.categories
        decisions = [x for x in state.decisions if x.source != str(state.path(LABELS))]
        copies = {
            x: str(copy_of(x, state.path(EXAMPLES))) for x in decisions if not x.is_correction
        }
        is_away = {x: not os.path.exists(x.path) and os.path.exists(y) for x, y in copies.items()}
        self.earlier = Earlier(
            settings.group or DEFAULT_GROUP,
            [x._replace(path=copies[x]) if is_away.get(x) else x for x in decisions],
            self._learnt if settings.model else [name for name, _ in parse_words(settings.words)],
            [row._replace(path=state.followed(row.path)) for row in state.rows],
            state.learnt.decisions,
        )
