"""Reading and editing CSV files as a user's own tools would."""

import csv
import io
from pathlib import Path


def parse(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def read(path):
    return parse(Path(path).read_bytes().decode("utf-8-sig"))


def write(path, rows, encoding="utf-8", **dialect):
    with open(path, "w", encoding=encoding, newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)
