"""Taking in a table that another program has saved, perhaps from an older copy.

Each row says what it was when we wrote it, and at which save. So an edit shows in the row itself,
whatever has happened since, and a three-way merge keeps both sides.
"""

from collections.abc import Collection, Sequence

from scenesig.labelling.journal import Journal
from scenesig.labels.answers import Answer
from scenesig.labels.editable_table import EditableTable, Entry
from scenesig.labels.names import label_key


def take_in(table: EditableTable, journal: Journal) -> None:
    """Give the journal the table's edits."""
    rows = table.entries()
    last = max([journal.last_serial(), *(row.serial for row, _ in rows.values())])
    serial = last and last + 1  # a table that we have never written needs no marks
    for path, (row, written) in rows.items():
        known = journal.entries.get(path)
        shown = known.answers if written is None and known else written or ()
        row = row._replace(answers=_with_deleted_columns(row.answers, shown, table.columns))
        merged = row
        if known and written is not None and row.serial < known.serial:
            earlier = journal.taken_in.get(path)
            base = earlier.answers if earlier and earlier.serial == row.serial else written
            merged = known._replace(answers=_with_edits(known.answers, base, row.answers))
            shown = known.answers
        elif known and written is None:
            merged = row._replace(
                serial=known.serial, content_id=row.content_id or known.content_id
            )
            merged = merged._replace(answers=_with_edits(known.answers, known.answers, row.answers))
        is_edited = _meaning(merged.answers) != _meaning(shown)
        journal.entries[path] = merged._replace(serial=serial) if is_edited else merged
        if written is not None and (
            path in journal.taken_in or _meaning(row.answers) != _meaning(written)
        ):
            journal.taken_in[path] = row

    # A row that is missing was deleted, unless it is later than all that this copy has.
    age = max((row.serial for row, _ in rows.values()), default=0)
    for path in journal.entries.keys() - rows.keys():
        if journal.entries[path].answers and journal.entries[path].serial <= age:
            journal.entries[path] = Entry(serial=serial)


def lacking_in(table: EditableTable, journal: Journal) -> dict[str, Entry]:
    """Return the entries that the table does not show, or has no mark of."""
    if not journal.last_serial():
        return {}
    rows = table.entries()

    def is_shown(path: str, entry: Entry) -> bool:
        row, written = rows.get(path, (Entry(), []))
        is_marked = written == list(entry.answers) and row.serial == entry.serial
        return set(row.answers) == set(entry.answers) and (is_marked or path not in rows)

    return {path: entry for path, entry in journal.entries.items() if not is_shown(path, entry)}


def _meaning(answers: Sequence[Answer]) -> dict[str, bool]:
    return {label_key(x.label): x.is_yes for x in answers}


def _with_deleted_columns(
    answers: Sequence[Answer], before: Sequence[Answer], columns: Collection[str]
) -> tuple[Answer, ...]:
    """A column that is gone says nothing."""
    further = [x for x in before if x.is_yes][1:] * ("also" not in columns)
    refused = [x for x in before if not x.is_yes] * ("not" not in columns)
    said = _meaning(answers)
    return *answers, *(x for x in further + refused if label_key(x.label) not in said)


def _with_edits(
    ours: Sequence[Answer], base: Sequence[Answer], theirs: Sequence[Answer]
) -> tuple[Answer, ...]:
    """Return our answers, but theirs for each tag that they have changed from the `base`."""
    before, after = _meaning(base), _meaning(theirs)
    changed = {key for key in before | after if before.get(key) != after.get(key)}
    revisions = {label_key(x.label): x.revision and x.revision + 1 for x in ours}
    edits = [x for x in theirs if label_key(x.label) in changed]
    edits = [x._replace(revision=revisions.get(label_key(x.label), x.revision)) for x in edits]
    return *edits, *(x for x in ours if label_key(x.label) not in changed)
