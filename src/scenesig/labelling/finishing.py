"""Writing the model, the results, and the tags or links, after a preview of what will change."""

import os
import secrets
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from scenesig.catalogues.changes import Change, Tally, check_removals
from scenesig.catalogues.links import LinkUpdate
from scenesig.catalogues.sidecars import SidecarUpdate
from scenesig.errors import FallbackRefused, InputError, ProtectedFile
from scenesig.labelling.learner import Learner
from scenesig.labelling.store import LabelStore
from scenesig.labels.names import DEFAULT_GROUP
from scenesig.learning.head import is_none
from scenesig.model.classifier import SceneClassifier
from scenesig.outputs import write_table
from scenesig.text import readable
from scenesig.workflows import Row, gather_decisions, train
from scenesig.workflows.classification import rows_of
from scenesig.workflows.survey import Survey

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


class Finisher:
    """It writes only the rows that it last previewed."""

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
            update = _update_for(plan)
            self._plan = plan
        unlearnt = set(labels.values()) - set(classifier.head_.categories)
        tally = update.tally if update else Tally("tags")
        return _summary(update.changes if update else []) | {
            "plan": plan.key,
            "tooMany": [(x, tally.removed[x], tally.present[x]) for x in tally.excessive()],
            "statuses": Counter(row.status for row in rows),
            "tagged": Counter(row.label for row in rows if row.status == "ok").most_common(),
            "indistinct": classifier.head_.indistinct(),
            "leftOut": sorted(name for name in unlearnt if not is_none(name)),
        }

    def write(self, key: str, *, force: bool = False) -> Json:
        """Carry out a preview, and return what changed. One that removes too many needs `force`."""
        with self._lock:
            plan, self._plan = self._plan, None
            if not plan or plan.key != key or plan.labels != self._store.current().by_path:
                raise InputError("that preview is out of date, so nothing was written")
            update = _update_for(plan)
            if update and not force:
                check_removals([update.tally])
            model = self._write_beside(".model", plan.classifier.save)
            results = self._write_beside(
                "-results.csv", lambda path: write_table(plan.rows, path, Row._fields)
            )
            with self._store.noting() as journal:
                journal.last_written |= {"output": plan.output, "group": plan.classifier.group}
                journal.last_written |= {"folder": str(plan.folder)} if plan.folder else {}
            changes = update.apply(force=force) if update else []
        return _summary(changes) | {"model": readable(model), "results": readable(results)}

    def _folder(self, typed: str) -> Path:
        name = typed.strip().strip('"')  # as Windows copies a path
        if not name or "\0" in name:
            raise InputError("name a folder")
        return self._store.path.parent / os.path.expanduser(name)

    def _classify(self, links: Path | None, group: str) -> tuple[SceneClassifier, list[Row]]:
        """Take the steps of `classify`, which also learns from changed tags and moved links."""
        learner = self._learner
        indexer = learner.indexer
        reading = indexer.reading()
        with indexer.new_extractor() as extractor:
            decisions = gather_decisions(
                self._store.path,
                indexer.listing,
                links=links,
                group=group,
                confirmed=set(self._store.current().by_path.values()),
                encoding=self._store.encoding,
                reading=reading,
                extractor=extractor,
            )
            decisions.dropped = self._store.former_categories()
            training = train(
                decisions,
                indexer.descriptor,
                classifier=learner.classifier,
                reading=reading,
                extractor=extractor,
            )
            survey = Survey.of(
                indexer.listing.paths, training.classifier, extractor, exhaustive=learner.exhaustive
            )
            return survey.classifier, list(rows_of(survey, decisions, extractor))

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


def _update_for(plan: _Plan) -> LinkUpdate | SidecarUpdate | None:
    if plan.folder:
        return LinkUpdate(plan.rows, plan.folder, copy=plan.output == "copies", searched=None)
    return SidecarUpdate.of_rows(plan.rows) if plan.output == "tags" else None


def _summary(changes: list[Change]) -> Json:
    """Additions come last, so that no other kind of change is hidden behind thousands of them."""
    listed = sorted(changes, key=lambda change: change.action == "add")[:_MOST_LISTED]
    return {
        "actions": Counter(change.action for change in changes),
        "changes": [(x.action, readable(x.path), readable(x.note)) for x in listed],
    }
