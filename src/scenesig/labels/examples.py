"""Lists of examples: folders of categories, and label tables."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache

from scenesig.errors import InputError
from scenesig.files.guard import file_digest
from scenesig.files.link_record import RECORD_NAME, UNSURE, read_record
from scenesig.files.packages import is_package
from scenesig.files.paths import Paths, file_identity, path_list
from scenesig.images.walk import OWN_OUTPUT, PACKAGE, FileListing, is_litter, walk_folder
from scenesig.labels.answers import is_list
from scenesig.labels.bulk_edits import Edit, bulk_edits
from scenesig.labels.decision_table import is_of_decisions, read_decisions
from scenesig.labels.decisions import Decision, Decisions, Medium, settle
from scenesig.labels.link_edits import current_record, folder_label, moved_links, written_labels
from scenesig.labels.mistakes import meant_decider, mistaken_labels
from scenesig.labels.names import EXAMPLE, is_same_label, label_key, tidy_label
from scenesig.labels.table import LabelTable, read_label_table
from scenesig.learning.head import NONE, is_none

log = logging.getLogger(__name__)


@dataclass
class ExampleList:
    """What some sources say, in their order, with one spelling for each category.

    Attributes
    ----------
    shown
        For each results table, the categories of the run that wrote it.
    groups
        The group of each source that names one.
    established
        The labels that are beyond doubt, as they have a folder or an earlier run wrote them.
    corrected_to
        Those that the results tables hold from the corrections of earlier rounds.
    edits
        For each results table, what has become of its guesses, and whether they were unsure.
    problems
        A line for each bad cell, so that one run can report them all.
    remembered
        The pictures that an archive knew of before, and may lack without a word.
    renamed
        The new name of each category whose corrections are to follow it, by its old key.
    """

    decisions: list[Decision] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    shown: dict[str, set[str]] = field(default_factory=dict)
    groups: dict[str, str] = field(default_factory=dict)
    spellings: dict[str, str] = field(default_factory=dict)
    established: set[str] = field(default_factory=set)
    corrected_to: set[str] = field(default_factory=set)
    edits: dict[str, Counter[tuple[Edit, bool]]] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    remembered: set[str] = field(default_factory=set)
    renamed: dict[str, str] = field(default_factory=dict)

    @property
    def labels(self) -> dict[str, str]:
        """One label of each path, without a look at the files."""
        return dict(Decisions(settle(self.decisions)).to_learn())

    def add(self, decisions: Sequence[Decision], names: Iterable[str] = ()) -> None:
        """Add decisions. A category keeps its first spelling, for which `names` come first."""
        for name in [*names, *_commonest_first(decision.label for decision in decisions)]:
            self.spellings.setdefault(label_key(name), name)
        self.decisions += [x._replace(label=self.spellings[label_key(x.label)]) for x in decisions]

    def check(self, categories: Collection[str], others: Sequence[Decision] = ()) -> None:
        """Refuse bad cells, bulk edits and likely typos, all at once; also typos among `others`.

        `categories` are those that are taught besides the examples of this list.
        """
        taught = {*categories, *(x.label for x in self.decisions if not x.is_correction)}
        problems = list(self.problems)
        for table, edits in self.edits.items():
            problems += _bulk_edits_in(table, edits, taught | self.corrected_to)
        problems += mistaken_labels(
            [*self.decisions, *others], self.established | self.corrected_to
        )
        if len(problems) == 1:
            raise InputError(problems[0])
        if problems:
            raise InputError(f"{len(problems):,} things need a look:").with_details(problems)


def read_examples(
    sources: Paths, encoding: str | None = None, categories: Collection[str] = ()
) -> ExampleList:
    """Read folders that hold a folder per category, and CSV files with `path` and `label`.

    Labels that differ only in case or spacing are one category, also with those of `categories`.
    """
    examples = list_examples(sources, encoding, categories)
    examples.check(categories)
    return examples


def list_examples(
    sources: Paths, encoding: str | None = None, categories: Collection[str] = ()
) -> ExampleList:
    """Do as `read_examples`, but leave the `check` until the caller has added to the list."""
    examples = ExampleList(established=set(categories))
    examples.add([], [NONE, *sorted(examples.established)])
    folders = [os.path.abspath(x) for x in path_list(sources) if os.path.isdir(x)]
    for folder in sorted(folders, key=lambda x: os.path.exists(os.path.join(x, RECORD_NAME))):
        _add_folder(folder, examples)
    tables = [read_label_table(x, encoding) for x in path_list(sources) if not os.path.isdir(x)]
    for table in sorted(tables, key=LabelTable.is_of_results):  # which may repeat the others
        count = len(examples.decisions)
        add_table(table, examples)
        if table.is_of_results() and len(examples.decisions) == count and not examples.problems:
            log.warning(
                "%s has no row that a person decided: change a label, or set decided_by to user",
                table.path,
            )
    return examples


def _unshortened(label: str, typed: set[str], known: Collection[str]) -> str:
    """A spreadsheet saves the label 01 as 1, which is still the category that is known as 01."""
    if not label.isdecimal() or label in known:
        return label
    padded = (x for x in known if x.isdecimal() and x not in typed and int(x) == int(label))
    return next(padded, label)


def _commonest_first(labels: Iterable[str]) -> list[str]:
    counts = Counter(labels)
    return sorted(counts, key=lambda label: (-counts[label], label.swapcase()))


def _add_folder(root: str, examples: ExampleList) -> None:
    """In a folder of links, only what a person put or moved there counts."""
    try:
        names = sorted(name for name in os.listdir(root) if not is_litter(name))
    except OSError as error:
        raise InputError(f"cannot read {root}: {error.strerror}") from error
    record = current_record(root, warn=True)
    ours = record.paths(root)
    known = list(examples.spellings.values())
    decisions = []
    for name in names:
        folder = os.path.join(root, name)
        label = folder_label(name, record, known)
        if not os.path.isdir(folder):
            examples.left_out["in no category folder"] += 1
        elif is_package(name):
            examples.left_out[PACKAGE] += 1
        elif os.path.exists(os.path.join(folder, RECORD_NAME)) or not label:
            examples.left_out[OWN_OUTPUT] += 1
        else:
            found = FileListing(left_out=examples.left_out, ours=ours)
            walk_folder(folder, found, {file_identity(root)})
            if not found.paths and not record.files:
                raise InputError(f"the category {folder} holds no images; add some, or remove it")
            decisions += [Decision(x, label, Medium.FOLDER, source=root) for x in found.paths]
    ours |= read_record(root).paths(root)  # another run may have added some
    decisions = [x for x in decisions if x.path not in ours]
    examples.established |= {x.label for x in decisions} | written_labels(record)
    decisions += moved_links(root, record, known)
    if UNSURE in names and not record.files:
        log.warning(
            "%s has a folder called %s. If it is a copy of a folder of links, it lacks the hidden "
            "record, and scenesig's guesses are learnt as examples; copy the folder as a whole",
            *(root, UNSURE),
        )
    if record.group:
        examples.groups[root] = record.group
    if not decisions and ours:
        log.warning("%s holds only scenesig's own guesses; move some to correct them", root)
    elif not decisions:
        raise InputError(f"{root} holds no category folders; put each category's images in one")
    examples.add(decisions, (decision.label for decision in decisions))


def add_table(table: LabelTable, examples: ExampleList) -> None:
    """Add what a person has said in a table of labels, results or an archive's decisions."""
    if is_of_decisions(table):
        own = (x._replace(source=table.path) for x in read_decisions(table))
        examples.add([x if x.is_correction else x._replace(medium=Medium.TABLE) for x in own])
        return
    decisions = []
    shown = set()
    meant_by = cache(meant_decider)
    is_example = _example_finder(examples.decisions)
    is_known = _category_finder(table, examples)
    for row, line in table.entries():
        shown.add(table.cell(row, "predicted"))
        if label_key(table.cell(row, "decided_by")) == EXAMPLE and not table.cell(row, "note"):
            shown.add(table.cell(row, "label_was"))
        if table.is_of_results() and (group := tidy_label(table.cell(row, "group"))):
            examples.groups[table.path] = group
        place = f"{table.path}, line {line}"
        if meant := meant_by(decider := table.cell(row, "decided_by")):
            examples.problems.append(f"{place}: is {decider} under decided_by a typo for {meant}?")
        is_too_long = any(cell.strip() for cell in row[len(table.rows[table.header]) :])
        if is_too_long and (table.cell(row, "answers") or table.decisions(row)):
            advice = f"put quotes around text that holds {table.delimiter!r}"
            examples.problems.append(f"{place}: more cells than the header has; {advice}")
            continue
        said = table.decisions(row, is_known) + table.withdrawals(row)
        if not said or (table.may_repeat_example(row) and is_example(said[-1])):
            continue
        examples.corrected_to.update(x.label for x in said if x.medium is Medium.CARRIED)
        if said[-1].path or said[-1].content_id:
            decisions += [decision._replace(line=line) for decision in said]
        else:
            examples.problems.append(f"{place}: the label {said[-1].label} has no path")

    known = list(examples.spellings.values())
    shown = set(map(tidy_label, shown)) - {""}
    typed = shown.union(x.label for x in decisions if x.medium is Medium.TABLE)
    spelt = {x.label: x.label for x in decisions}
    spelt |= {label: _unshortened(label, typed, known) for label in typed}
    shown = {spelt[name] for name in shown}
    if table.is_of_results():
        examples.shown[table.path] = shown
        examples.established |= shown
        examples.edits[table.path] = Counter(
            (
                Edit(*(spelt.get(x, x) for x in edit)),
                is_same_label(table.cell(row, "status"), "unsure"),
            )
            for row, _ in table.entries()
            for edit in table.edits(row, is_known)
        )
    examples.add([x._replace(label=spelt[x.label]) for x in decisions], sorted(shown))


def _category_finder(table: LabelTable, examples: ExampleList) -> Callable[[str], bool]:
    """Return a test of whether a text is the name of a category that is taught or was written."""
    written = ("predicted", "label_was") if table.is_of_results() else ()
    names = {table.cell(row, column) for row, _ in table.entries() for column in written}
    alone = (table.cell(row, "label") for row, _ in table.entries())
    names |= {label for label in alone if not is_list(label)}
    keys = {*map(label_key, [*names, *examples.established]), *examples.spellings}
    return lambda text: label_key(text) in keys


def _example_finder(decisions: list[Decision]) -> Callable[[Decision], bool]:
    """Return a test of whether a copy of a decision's file is an example of its label."""

    def digest(path: str) -> str:
        return file_digest(path) if os.path.isfile(path) and os.access(path, os.R_OK) else path

    @cache
    def examples() -> set[tuple[str, str]]:
        return {(digest(x.path), label_key(x.label)) for x in decisions if not x.is_correction}

    return lambda decision: (digest(decision.path), label_key(decision.label)) in examples()


def _bulk_edits_in(
    table: str, counts: Counter[tuple[Edit, bool]], categories: set[str]
) -> list[str]:
    """Return a line for each edit of a whole category, which may or may not be corrections."""
    known = {NONE, *map(label_key, categories)}

    def is_review(edit: Edit, was_unsure: bool) -> bool:
        """To reject or move most of the unsure rows is what a review is for."""
        old, new = map(label_key, edit)
        return was_unsure and old != new and {old, new} <= known

    edits = (edit for edit, was_unsure in counts.elements() if not is_review(edit, was_unsure))
    lines = []
    for bulk in bulk_edits(edits, categories).values():
        way_out = (
            f"To start again, leave this table out; to drop it, use `dropped={[bulk.old]}`"
            if is_none(bulk.new)
            else "To rename or merge it, do so in all columns of the table, and in your examples"
        )
        lines.append(
            f"{table}: {bulk}, which looks like an edit of the whole category. {way_out}. "
            "If you have checked each of those photos, set decided_by to user in their rows"
        )
    return lines
