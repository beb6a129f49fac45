"""What the page starts from, and how its answers become tags and links."""

import os
import secrets
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Protocol

from scenesig.catalogues.publication import Publication
from scenesig.errors import FallbackRefused, InputError, ProtectedFile
from scenesig.files.paths import real_path_finder
from scenesig.files.text import readable
from scenesig.labelling.cards import Json
from scenesig.labelling.knowledge import Knowledge
from scenesig.labelling.learner import Learner
from scenesig.labelling.store import LabelStore
from scenesig.labels.decisions import Decision
from scenesig.labels.names import DEFAULT_GROUP, is_same_label
from scenesig.model.classifier import SceneClassifier
from scenesig.outputs import write_table
from scenesig.workflows import Row, classify

OUTPUTS = ("tags", "links", "copies", "table")
_MOST_LISTED = 200


@dataclass
class Earlier:
    """What was known before the page: decisions, tags, and results with their teaching's digest."""

    group: str = DEFAULT_GROUP
    decisions: Sequence[Decision] = ()
    tags: Sequence[str] = ()
    rows: Sequence[Row] = field(default=(), repr=False)
    digest: str = ""

    @cached_property
    def by_path(self) -> dict[str, list[Decision]]:
        real_path, found = real_path_finder(), defaultdict(list)
        for decision in self.decisions:
            found[real_path(decision.path)].append(decision)
        return found


class Finisher(Protocol):
    earlier: Earlier

    def choices(self) -> Json:
        """Return what the page is to offer."""

    def write(self, knowledge: Knowledge, choices: Json) -> Json:
        """Take the next step with a person's choices, and return what to show of it."""


class _Plan(NamedTuple):
    key: str
    digest: str
    classifier: SceneClassifier
    rows: list[Row]
    output: str
    folder: Path | None

    def publication(self) -> Publication:
        output = self.output
        return Publication(
            self.rows, links=self.folder, copy=output == "copies", xmp=output == "tags"
        )


class TableFinisher:
    """Previews a run of `classify` on a label table, and then writes exactly that preview."""

    def __init__(self, learner: Learner, store: LabelStore) -> None:
        self._learner = learner
        self._store = store
        self._plan: _Plan | None = None
        self._lock = threading.Lock()
        self.earlier = Earlier(self.choices()["group"])

    def choices(self) -> Json:
        """Return those of the last time, so that writing again adds no second set of tags."""
        folder = readable(f"{self._store.path.with_suffix('')}-sorted")
        first = {"output": "tags", "folder": folder, "group": DEFAULT_GROUP}
        return first | self._store.last_written()

    def write(self, knowledge: Knowledge, choices: Json) -> Json:
        """Carry out the `plan` among the choices; or without one, return a preview."""
        if self._store.obstacle:
            raise InputError(f"first close the table in other programs: {self._store.obstacle}")
        with self._lock:
            if choices["plan"]:
                return self._carry_out(knowledge, choices["plan"], force=choices["force"])
            return self._preview(knowledge, choices["output"], choices["folder"], choices["group"])

    def _preview(self, knowledge: Knowledge, output: str, folder: str, group: str) -> Json:
        if not self._learner.indexer.is_done:
            raise InputError("wait until the whole collection has been described")
        if output not in OUTPUTS:
            raise InputError(f"choose one of {', '.join(OUTPUTS)}")
        links = self._folder(folder) if output in ("links", "copies") else None
        classifier, rows = self._classify(knowledge, links, group)
        plan = _Plan(secrets.token_hex(8), knowledge.digest, classifier, rows, output, links)
        publication = plan.publication()
        self._plan = plan
        notes = [
            f"{x} cannot be told from the rest, so it tags nothing."
            for x in classifier.head_.indistinct()
        ]
        last = self._store.last_written()
        if last.get("output") == output == "tags" and not is_same_label(last["group"], group):
            notes.append(
                f"The tags under {last['group']} stay, so photos will have both. To take those "
                "out, run scenesig untag for that group."
            )
        too_many = [
            f"{label} would lose {x.removed[label]:,} of its {x.present[label]:,} {x.noun}."
            for x in publication.tallies
            for label in x.excessive()
        ]
        tags = Counter(tag for row in rows for tag in row.tags())
        found = {"plan": plan.key, "notes": notes + too_many, "needsForce": bool(too_many)}
        return summary_of(publication) | found | {"tags": dict(tags.most_common())}

    def _carry_out(self, knowledge: Knowledge, key: str, *, force: bool) -> Json:
        plan, self._plan = self._plan, None
        if not plan or (plan.key, plan.digest) != (key, knowledge.digest):
            raise InputError("that preview is out of date, so nothing was written")
        publication = plan.publication()
        if not force:
            publication.check()
        model = self._write_beside(".model", plan.classifier.save)
        results = self._write_beside(
            "-results.csv", lambda path: write_table(plan.rows, path, Row._fields)
        )
        written = {"output": plan.output, "group": plan.classifier.group}
        self._store.note_written(written | ({"folder": str(plan.folder)} if plan.folder else {}))
        self.earlier = Earlier(plan.classifier.group)
        publication.apply(force=force)
        notes = [f"The model is {readable(model)}.", f"The results are {readable(results)}."]
        return summary_of(publication) | {"isDone": True, "notes": notes}

    def _folder(self, typed: str) -> Path:
        name = typed.strip().strip('"')  # as Windows copies a path
        if not name or "\0" in name:
            raise InputError("name a folder")
        return self._store.path.parent / os.path.expanduser(name)

    def _classify(
        self, knowledge: Knowledge, links: Path | None, group: str
    ) -> tuple[SceneClassifier, list[Row]]:
        learner, indexer = self._learner, self._learner.indexer
        teaching = replace(
            learner.teaching,
            links=links,
            group=group,
            dropped=knowledge.former_tags(),
            confirmed=list(knowledge.answers),
            encoding=self._store.encoding,
        )
        with indexer.new_extractor() as extractor:
            options: Json = {"reading": indexer.reading(), "extractor": extractor}
            run = classify(indexer.listing, teaching, **options, **learner.judging)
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


def summary_of(publication: Publication) -> Json:
    """Additions come last, so that no other kind of change is hidden behind thousands of them."""
    changes = [change for listed in publication.changes.values() for change in listed]
    listed = sorted(changes, key=lambda change: change.action == "add")[:_MOST_LISTED]
    return {
        "actions": Counter(change.action for change in changes),
        "changes": [(x.action, readable(x.path), readable(x.note)) for x in listed],
    }
