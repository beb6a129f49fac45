"""Starting and stopping the page."""

import logging
import secrets
import threading
import webbrowser
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any, Self

import waitress

from scenesig.archive.place import LABELS, Archive
from scenesig.archive.settings import Settings
from scenesig.collection import Extractor
from scenesig.collection.database import temporary_index_path
from scenesig.descriptors import Descriptor, as_descriptor
from scenesig.descriptors.spec import DEFAULT
from scenesig.errors import ScenesigError, UsageError
from scenesig.files.guard import check_writable
from scenesig.files.paths import Paths, StrPath, path_list
from scenesig.images.options import AS_STORED, Reading
from scenesig.images.walk import find_images
from scenesig.labelling.app import create_app
from scenesig.labelling.archive_finishing import ArchiveFinisher
from scenesig.labelling.finishing import TableFinisher
from scenesig.labelling.indexer import BackgroundIndexer
from scenesig.labelling.learner import Learner
from scenesig.labelling.session import LabellingSession
from scenesig.labelling.store import LabelStore
from scenesig.learning.head import check_learner
from scenesig.workflows import Teaching
from scenesig.workflows.locating import locate


class LabellingPage:
    """A server on the loopback interface, on which a person teaches tags for `folder`.

    Use it in a ``with`` block. It works on the archive of `update`, whose `state` may be named; or,
    with `labels`, on that CSV file alone. With `exhaustive`, every image is taken to be in a
    category. `extraction` is passed on to `Extractor`; without an index, a temporary one is used.

    Attributes
    ----------
    address
        The page's address, with this run's token.
    """

    def __init__(
        self,
        folder: Paths,
        labels: StrPath | None = None,
        descriptor: str | Descriptor = DEFAULT,
        *,
        state: StrPath | None = None,
        classifier: str = "default",
        exhaustive: bool = False,
        reading: Reading = AS_STORED,
        encoding: str | None = None,
        port: int = 0,
        **extraction: Any,
    ) -> None:
        check_learner(classifier)
        settings = Settings(
            classifier=None if classifier == "default" else classifier,
            exhaustive=exhaustive,
            bands=reading.bands,
            value_range=reading.value_range,
            encoding=encoding,
        )
        token = secrets.token_urlsafe(18)
        self._ticket = secrets.token_urlsafe(18)
        with ExitStack() as stack:
            if extraction.get("index") is None:
                extraction["index"] = stack.enter_context(temporary_index_path())
            new_extractor = partial(Extractor, **extraction)
            of_archive = None
            if labels is None:
                spec = descriptor if isinstance(descriptor, str) else descriptor.spec()
                given = replace(settings, descriptor=None if spec == DEFAULT else spec)
                of_archive = ArchiveFinisher(_archive_of(folder, state), given, new_extractor)
                archive, settings = of_archive.archive, of_archive.settings
                archive.make_state()
                stack.callback(archive.remove_if_empty)
                folder, labels = archive.folder, archive.state / LABELS
                descriptor = settings.descriptor or DEFAULT
            check_writable(labels)
            listing = find_images(folder)
            store = LabelStore(labels, settings.encoding)
            reading = settings.reading()
            with new_extractor() as extractor:  # a bad index or device is found now
                store.follow_moves(lambda rows: locate(rows, listing.paths, reading, extractor))
            indexer = BackgroundIndexer(listing, as_descriptor(descriptor), reading, new_extractor)
            stack.callback(indexer.close)
            stack.callback(store.refresh)  # a last try at a table that was locked
            learner = _learner(indexer, store, settings)
            stack.callback(learner.close)
            finisher = of_archive or TableFinisher(learner, store)
            self.session = LabellingSession(learner, store, finisher)
            stack.callback(self.session.browser.close)
            logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # thumbnails come in bursts
            try:
                app = create_app(self.session, token, self._ticket)
                self._server = waitress.create_server(app, host="127.0.0.1", port=port, threads=8)
            except OSError as error:
                raise ScenesigError(
                    f"cannot listen on port {port}: {error.strerror}; try another"
                ) from error
            stack.callback(self._server.close)
            self._origin = f"http://127.0.0.1:{self._server.effective_port}"
            self.address = f"{self._origin}/{token}/"
            self.close = stack.pop_all().close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def serve(self, *, open_browser: bool = True) -> None:
        """Answer requests until Ctrl-C."""
        if open_browser:
            address = f"{self._origin}/{self._ticket}"
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        self._server.run()


def _archive_of(folder: Paths, state: StrPath | None) -> Archive:
    first, *others = path_list(folder)
    if others:
        raise UsageError("an archive is one folder; for several, name a table in `labels=`")
    return Archive.around(first, state)


def _learner(indexer: BackgroundIndexer, store: LabelStore, settings: Settings) -> Learner:
    teaching = Teaching(
        examples=store.path,
        words=settings.words,
        model=settings.model,
        descriptor=None if settings.model else indexer.descriptor,
        classifier=settings.classifier,
        refine=settings.refine,
        budget=settings.budget,
    )
    judging = {x: getattr(settings, x) for x in ("exhaustive", "single", "min_confidence")}
    return Learner(indexer, teaching, **judging)
