"""An archive's table of all that a person has decided, with a row for each answer."""

from collections.abc import Iterable, Iterator

from scenesig.errors import InputError
from scenesig.labels.csv_escaping import path_from_text, path_to_text
from scenesig.labels.decisions import Decision, Medium
from scenesig.labels.names import label_key, tidy_label
from scenesig.labels.table import LabelTable

COLUMNS = ("path", "label", "answer", "kind", "source", "revision", "content_id", "teaches")

_CORRECTION, _WORDS = "correction", "words"
_KINDS = {"folder": Medium.FOLDER, "table": Medium.TABLE, "keyword": Medium.KEYWORD}
_FLAGS = {"yes": True, "no": False}


def is_of_decisions(table: LabelTable) -> bool:
    return {"answer", "revision"} <= table.columns.keys() and not table.is_of_results()


def decision_rows(
    decisions: Iterable[Decision], words: Iterable[tuple[str, str]], table: str
) -> Iterator[list[str]]:
    """Yield the cells for the file `table`. Words are only listed: the settings hold them."""
    for name, phrase in words:
        yield ["", name, "yes", _WORDS, phrase, "", "", "yes"]
    kinds = {medium: kind for kind, medium in _KINDS.items()}
    for x in sorted(decisions, key=lambda x: (not x.is_correction, x.path, x.answer().rank())):
        kind = _CORRECTION if x.is_correction else kinds[x.medium]
        source = "" if x.source == table else path_to_text(x.source)
        answer, teaches = ("yes" if flag else "no" for flag in (x.is_yes, x.teaches))
        yield [x.path, x.label, answer, kind, source, str(x.revision), x.content_id, teaches]


def read_decisions(table: LabelTable) -> list[Decision]:
    """Return the decisions, or name every line that cannot be read.

    A row that a person adds needs only a path and a label. It is then an example.
    """
    if lacking := [name for name in COLUMNS if name not in table.columns]:
        line = table.lines[table.header]
        raise InputError(f"{table.path}, line {line}: put back the column {lacking[0]}")
    decisions, problems = [], []
    for at, (row, line) in enumerate(zip(table.rows, table.lines, strict=True)):
        if at == table.header or not any(map(str.strip, row)):
            continue
        try:
            if label_key(table.cell(row, "kind")) != _WORDS:
                decisions.append(_decision(table, row, line))
        except ValueError as error:
            problems.append(f"{table.path}, line {line}: {error}")
    if problems:
        raise InputError(problems[0]).with_details(problems[1:])
    return decisions


def _decision(table: LabelTable, row: list[str], line: int) -> Decision:
    kind, revision, answer, teaches = (
        label_key(table.cell(row, name)) for name in ("kind", "revision", "answer", "teaches")
    )
    path, label = table.file_of(row), tidy_label(table.cell(row, "label"))
    identity = table.id_of(row)
    width = len(table.rows[table.header])
    if (kind and len(row) < width) or any(map(str.strip, row[width:])):
        raise ValueError(f"it has {len(row)} cells, and the header has {width}")
    if not (label and (path or identity)):
        raise ValueError("it needs a path and a label")
    for name, text in [("answer", answer), ("teaches", teaches)]:
        if text not in _FLAGS and (text or kind):
            raise ValueError(f"{name} must be yes or no, not {text!r}")
    if kind not in ("", _CORRECTION, *_KINDS):
        raise ValueError(f"kind must be {', '.join(_KINDS)} or {_CORRECTION}, not {kind!r}")
    if (revision or "0") != str(table.revision(row)):
        raise ValueError(f"revision must be a whole number, not {revision!r}")
    if kind and (kind == _CORRECTION) != bool(table.revision(row)):
        raise ValueError("the revision of a correction is at least 1, and that of an example 0")
    if table.cell(row, "content_id").strip() and not identity:
        raise ValueError("its content_id is damaged; empty that cell")
    source = path_from_text(table.cell(row, "source"))
    return Decision(
        path,
        label,
        Medium.CARRIED if table.revision(row) else _KINDS.get(kind, Medium.TABLE),
        identity,
        table.revision(row),
        source or table.path,
        line=0 if kind else line,
        teaches=_FLAGS.get(teaches, True),
        is_yes=_FLAGS.get(answer, True),
    )
