"""An archive's results table: reading back what was written, and renewing some of its rows."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from scenesig.errors import InputError
from scenesig.labels.csv_escaping import from_cell, path_from_text
from scenesig.labels.identity import picture_part
from scenesig.labels.results import NOT_FOUND, NOT_IN_RUN, REPLACED, Row
from scenesig.labels.table import LabelTable
from scenesig.outputs.tables import as_text

_NEEDED = "predicted", "label_was", "also_was", "answers", "revision", "content_id"
_CONFIDENCE = Row._fields.index("confidence")


@dataclass
class Totals:
    """How many photos there are, how many have each tag, and how many have one that is unsure."""

    photos: int = 0
    tags: dict[str, int] = field(default_factory=dict)
    unsure: int = 0

    @classmethod
    def of(cls, rows: Sequence[Row], categories: Iterable[str] = ()) -> "Totals":
        counts = Counter(tag for row in rows for tag in row.tags())
        tags = {name: counts[name] for name in sorted({*counts, *categories})}
        return cls(len(rows), tags, sum(map(Row.has_doubt, rows)))


def checked(table: LabelTable) -> LabelTable:
    """Refuse one in which a person's edits can no longer be told from what was written."""
    if lacking := [name for name in _NEEDED if name not in table.columns]:
        raise InputError(
            f"{table.path}, line {table.lines[table.header]}: put back the column {lacking[0]}. "
            "Or delete the file, which loses only what you have changed in it since the last run"
        )
    for cells, line in table.entries():
        if len(cells) <= table.columns["content_id"] and any(cells):
            raise InputError(
                f"{table.path}, line {line}: it is cut short; mend or delete that line"
            )
    return table


def rows_as_written(table: LabelTable) -> list[Row]:
    """Return the rows without a person's edits."""
    width = len(table.rows[table.header])
    names = [{"label": "label_was", "also": "also_was"}.get(x, x) for x in Row._fields]
    columns = [table.columns.get(name, width) for name in names]
    rows = []
    for cells, _ in table.entries():
        padded = cells[:width] + [""] * max(1, width + 1 - len(cells))
        values: list[Any] = [from_cell(padded[column]) for column in columns]
        values[0] = path_from_text(values[0])
        values[_CONFIDENCE] = _number(values[_CONFIDENCE])
        values[-1] = int(_number(values[-1]) or 0)
        rows.append(Row(*values))
    return [row for row in rows if row.path]


def _number(text: str) -> float | None:
    with suppress(ValueError):
        return number if abs(number := float(text)) < 1e9 else None
    return None


def renewed(earlier: Iterable[Row], rows: Iterable[Row], photos: Iterable[str]) -> Iterator[Row]:
    """Yield each photo's new row, or else its earlier one."""
    by_path = {row.path: row for row in earlier}
    by_path |= {row.path: _rounded(row) for row in rows if not _only_carries(row)}
    return filter(None, map(by_path.get, photos))


def _rounded(row: Row) -> Row:
    """So that a report does not depend on which of its rows were read back."""
    return row._replace(confidence=_number(as_text(row.confidence)))


def _only_carries(row: Row) -> bool:
    """An archive keeps the corrections of absent photos among its decisions."""
    return row.note in (NOT_FOUND, NOT_IN_RUN) or row.note.startswith(REPLACED)


def new_and_gone(earlier: Sequence[Row], rows: Sequence[Row]) -> tuple[int, int]:
    """Count the photos that have come, and those that have gone. One that has moved is neither."""
    before, after = ({row.path for row in x} for x in (earlier, rows))
    left = Counter(picture_part(row.content_id) for row in earlier if row.path not in after)
    come = Counter(picture_part(row.content_id) for row in rows if row.path not in before)
    return (come - left).total(), (left - come).total()
