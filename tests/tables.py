"""Reading and editing CSV files as a user's own tools would."""

import csv
import io
from pathlib import Path

import pytest


def parse(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def read(path):
    return parse(Path(path).read_bytes().decode("utf-8-sig"))


def write(path, rows, encoding="utf-8", **dialect):
    with open(path, "w", encoding=encoding, newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)


def assert_same_rows(found, expected):
    """Compare rows, or tables as text. How a confidence rounds depends on the machine's BLAS."""
    (cells, confidences), (expected_cells, expected_confidences) = map(_split, (found, expected))
    assert cells == expected_cells
    assert confidences == pytest.approx(expected_confidences, abs=2e-4)


def _split(table):
    rows = parse(table) if isinstance(table, str) else [row._asdict() for row in table]
    assert rows
    return rows, [float(row.pop("confidence") or 0) for row in rows]
