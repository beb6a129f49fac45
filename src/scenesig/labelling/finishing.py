"""Writing the model, the results, and the tags or links, after a preview of what will change."""

import os
import secrets
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from scenesig.catalogues.publication import Publication
from scenesig.errors import FallbackRefused, InputError, ProtectedFile
from scenesig.files.text import readable
from scenesig.labelling.learner import Learner
from scenesig.labelling.store import LabelStore
from scenesig.labels.names import DEFAULT_GROUP
from scenesig.learning.head import is_none
from scenesig.model.classifier import SceneClassifier
from scenesig.outputs import write_table
from scenesig.workflows import Row, Teaching, classify

OUTPUTS = ("tags", "links", "copies", "table")
_MOST_LISTED = 200

Json = dict[str, Any]


class _Plan(NamedTuple):
    key: str
    labels: dict[str, str]
    classifier: SceneClassifier
    rows: list[Row]
    output: str
    folder: Path | None

    def publication(self) -> Publication:
        output = self.output
        return Publication(
            self.rows, links=self.folder, copy=output == "copies", xmp=output == "tags"
        )


class Finisher:
    """Previews a run of `classify`, and then writes exactly the rows of that preview."""

    def __init__(self, learner: Learner, store: LabelStore) -> None:
        self._learner = learner
        self._store = store
        self._plan: _Plan | None = None
        self._lock = threading.Lock()

    def usual_choices(self) -> dict[str, str]:
        """Return those of the last time, so that writing again adds no second set of tags."""
        folder = readable(f"{self._store.path.with_suffix('')}-sorted")
        first = {"output": "tags", "folder": folder, "group": DEFAULT_GROUP}
        return first | self._store.last_written()

    def preview(self, output: str, folder: str, group: str) -> Json:
        """Classify the collection, and return what would change. `output` is one of `OUTPUTS`."""
        labels = self._store.current().by_path
        if self._store.obstacle:
            raise InputError(f"first close the table in other programs: {self._store.obstacle}")
        if not self._learner.indexer.is_done:
            raise InputError("wait until the whole collection has been described")
        links = self._folder(folder) if output in ("links", "copies") else None
        with self._lock:
            classifier, rows = self._classify(links, group)
            plan = _Plan(secrets.token_hex(8), labels, classifier, rows, output, links)
            publication = plan.publication()
            self._plan = plan
        unlearnt = set(labels.values()) - set(classifier.head_.categories)
        return _summary(publication) | {
            "plan": plan.key,
            "tooMany": [
                (label, tally.removed[label], tally.present[label])
                for tally in publication.tallies
                for label in tally.excessive()
            ],
            "statuses": Counter(row.status for row in rows),
            "tagged": Counter(tag for row in rows for tag in row.tags()).most_common(),
            "indistinct": classifier.head_.indistinct(),
            "leftOut": sorted(name for name in unlearnt if not is_none(name)),
        }

    def write(self, key: str, *, force: bool = False) -> Json:
        """Carry out a preview, and return what changed. One that removes too many needs `force`."""
        with self._lock:
            plan, self._plan = self._plan, None
            if not plan or plan.key != key or plan.labels != self._store.current().by_path:
                raise InputError("that preview is out of date, so nothing was written")
            publication = plan.publication()
            if not force:
                publication.check()
            model = self._write_beside(".model", plan.classifier.save)
            results = self._write_beside(
                "-results.csv", lambda path: write_table(plan.rows, path, Row._fields)
            )
            with self._store.noting() as journal:
                journal.last_written |= {"output": plan.output, "group": plan.classifier.group}
                journal.last_written |= {"folder": str(plan.folder)} if plan.folder else {}
            publication.apply(force=force)
        return _summary(publication) | {"model": readable(model), "results": readable(results)}

    def _folder(self, typed: str) -> Path:
        name = typed.strip().strip('"')  # as Windows copies a path
        if not name or "\0" in name:
            raise InputError("name a folder")
        return self._store.path.parent / os.path.expanduser(name)

    def _classify(self, links: Path | None, group: str) -> tuple[SceneClassifier, list[Row]]:
        learner, indexer = self._learner, self._learner.indexer
        teaching = Teaching(
            examples=self._store.path,
            links=links,
            group=group,
            descriptor=indexer.descriptor,
            classifier=learner.classifier,
            dropped=self._store.former_categories(),
            confirmed=set(self._store.current().by_path.values()),
            encoding=self._store.encoding,
        )
        with indexer.new_extractor() as extractor:
            options: Json = {"exhaustive": learner.exhaustive, "reading": indexer.reading()}
            run = classify(indexer.listing, teaching, **options, extractor=extractor)
            assert run.classifier
            return run.classifier, list(run)

    def _write_beside(self, ending: str, write: Callable[[Path], None]) -> str:
        """Write beside the table; under a numbered name, where the usual one is someone's work."""
        table = self._store.path
        number = 1
        while True:
            path = table.with_name(f"{table.stem}{f'-{number}' if number > 1 else ''}{ending}")
            if not path.is_dir():
                with suppress(ProtectedFile, FallbackRefused):
                    write(path)
                    return str(path)
            number += 1


def _summary(publication: Publication) -> Json:
    """Additions come last, so that no other kind of change is hidden behind thousands of them."""
    changes = [change for listed in publication.changes.values() for change in listed]
    listed = sorted(changes, key=lambda change: change.action == "add")[:_MOST_LISTED]
    return {
        "actions": Counter(change.action for change in changes),
        "changes": [(x.action, readable(x.path), readable(x.note)) for x in listed],
    }
