"""Writing the model, the results, and the tags or links, after a preview of what will change."""

import copy
import os
import secrets
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from scenesig.catalogues.changes import Change
from scenesig.errors import InputError, ProtectedFile
from scenesig.labelling.learner import Learner
from scenesig.labelling.store import LabelStore
from scenesig.learning.head import is_none
from scenesig.model.classifier import SceneClassifier
from scenesig.outputs import link_into, write_sidecars, write_table
from scenesig.text import readable
from scenesig.workflows import Row, gather_decisions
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

    def usual_folder(self) -> Path:
        return self._store.path.with_name(f"{self._store.path.stem}-sorted")

    def preview(self, output: str, folder: str, group: str) -> Json:
        """Classify the collection, and return what would change. `output` is one of `OUTPUTS`."""
        labels = self._store.current().by_path
        if self._store.obstacle:
            raise InputError(f"first close the table in other programs: {self._store.obstacle}")
        if not self._learner.indexer.is_done:
            raise InputError("wait until the whole collection has been described")
        links = self._folder(folder) if output in ("links", "copies") else None
        with self._lock:
            classifier, rows = self._classify(labels, links, group)
            plan = _Plan(secrets.token_hex(8), labels, classifier, rows, output, links)
            changes = self._apply(plan, dry_run=True)
            self._plan = plan
        unlearnt = set(labels.values()) - set(classifier.head_.categories)
        return _summary(changes) | {
            "plan": plan.key,
            "statuses": Counter(row.status for row in rows),
            "tagged": Counter(row.label for row in rows if row.status == "ok").most_common(),
            "leftOut": sorted(name for name in unlearnt if not is_none(name)),
        }

    def write(self, key: str) -> Json:
        """Carry out a preview, and return what changed."""
        with self._lock:
            plan, self._plan = self._plan, None
            if not plan or plan.key != key or plan.labels != self._store.current().by_path:
                raise InputError("that preview is out of date, so nothing was written")
            model = self._write_beside(".model", plan.classifier.save)
            results = self._write_beside(
                "-results.csv", lambda path: write_table(plan.rows, path, Row._fields)
            )
            changes = self._apply(plan, dry_run=False)
        return _summary(changes) | {"model": readable(model), "results": readable(results)}

    def _folder(self, typed: str) -> Path:
        name = typed.strip().strip('"')  # as Windows copies a path
        if not name or "\0" in name:
            raise InputError("name a folder")
        return self._store.path.parent / os.path.expanduser(name)

    def _classify(
        self, labels: dict[str, str], links: Path | None, group: str
    ) -> tuple[SceneClassifier, list[Row]]:
        learner = self._learner
        indexer = learner.indexer
        with indexer.new_extractor() as extractor:
            measured = learner.survey(labels, indexer.files_so_far(), extractor)
            decisions = gather_decisions(
                self._store.path,
                indexer.listing,
                links=links,
                group=group,
                categories=measured.classifier.head_.categories,
                encoding=self._store.encoding,
                reading=measured.reading,
                extractor=extractor,
            )
            classifier = copy.copy(measured.classifier).set_params(group=decisions.group)
            # Tags go beside the names that the user gave, and not where those may link to.
            files = indexer.listing.paths
            survey = Survey.of(files, classifier, extractor, exhaustive=learner.exhaustive)
            return classifier, list(rows_of(survey, decisions, extractor))

    def _apply(self, plan: _Plan, *, dry_run: bool) -> list[Change]:
        if plan.folder:
            return link_into(plan.rows, plan.folder, copy=plan.output == "copies", dry_run=dry_run)
        return write_sidecars(plan.rows, dry_run=dry_run) if plan.output == "tags" else []

    def _write_beside(self, ending: str, write: Callable[[Path], None]) -> str:
        """Write beside the table; under a numbered name, where the usual one is someone's work."""
        table = self._store.path
        number = 1
        while True:
            path = table.with_name(f"{table.stem}{f'-{number}' if number > 1 else ''}{ending}")
            if not path.is_dir():
                with suppress(ProtectedFile):
                    write(path)
                    return str(path)
            number += 1


def _summary(changes: list[Change]) -> Json:
    """Additions come last, so that no other kind of change is hidden behind thousands of them."""
    listed = sorted(changes, key=lambda change: change.action == "add")[:_MOST_LISTED]
    return {
        "actions": Counter(change.action for change in changes),
        "changes": [(x.action, readable(x.path), readable(x.note)) for x in listed],
    }
