"""Lists of examples: folders of categories, and label tables."""

import logging
import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from scenesig.errors import InputError
from scenesig.files.link_record import RECORD_NAME, UNSURE, read_record
from scenesig.files.packages import is_package
from scenesig.images.walk import OWN_OUTPUT, PACKAGE, FileListing, is_litter, walk_folder
from scenesig.labels.names import label_key, tidy_label
from scenesig.labels.table import LabelTable, read_label_table
from scenesig.paths import Paths, StrPath, path_list
from scenesig.text import readable

log = logging.getLogger(__name__)


@dataclass
class ExampleList:
    """The label that a person gave each file, by absolute path."""

    labels: dict[str, str] = field(default_factory=dict)
    left_out: Counter[str] = field(default_factory=Counter)


def read_examples(sources: Paths) -> ExampleList:
    """Merge folders that hold a folder per category, and CSV files with `path` and `label`.

    Labels that differ only in case or spacing are one category. Where sources disagree about a
    file, a table corrects a folder, and a later table an earlier one.
    """
    examples = ExampleList()
    spellings = dict[str, str]()
    by_real_path: dict[str, tuple[str, str]] = {}
    for source in sorted(path_list(sources), key=lambda source: not os.path.isdir(source)):
        if os.path.isdir(source):
            pairs = _from_folder(source, examples.left_out)
            names = [label for _, label in pairs]
        else:
            table = read_label_table(source)
            pairs = _with_zeros_restored(_from_table(table), list(spellings.values()))
            guesses = {tidy_label(table.cell(row, "predicted")) for row in table.rows}
            names = [*sorted(guesses), *_commonest_first(label for _, label in pairs)]
        for name in names:
            spellings.setdefault(label_key(name), name)
        for path, label in pairs:
            real = os.path.realpath(path)
            name = spellings[label_key(label)]
            if real in by_real_path and (earlier := by_real_path[real][1]) != name:
                log.warning("%s is given as %s and as %s; using %s", path, earlier, name, name)
            by_real_path[real] = path, name
    examples.labels = dict(sorted(by_real_path.values()))
    return examples


def _with_zeros_restored(pairs: list[tuple[str, str]], known: list[str]) -> list[tuple[str, str]]:
    """A spreadsheet saves the label 01 as 1, which is still the category that is known as 01."""
    spelled = {label for _, label in pairs}
    padded = {
        name.lstrip("0") or "0": name for name in known if name.isdecimal() and name not in spelled
    }
    return [(path, label if label in known else padded.get(label, label)) for path, label in pairs]


def _commonest_first(labels: Iterable[str]) -> list[str]:
    counts = Counter(labels)
    return sorted(counts, key=lambda label: (-counts[label], label.swapcase()))


def _from_folder(root: StrPath, left_out: Counter[str]) -> list[tuple[str, str]]:
    pairs = []
    loose = 0
    try:
        names = sorted(name for name in os.listdir(root) if not is_litter(name))
    except OSError as error:
        raise InputError(f"cannot read {root}: {error.strerror}") from error
    # In a folder that --link-into filled, only what a person put or moved there is an example.
    status = os.stat(root)
    record = read_record(root)
    guesses = record.paths(os.path.abspath(root))
    for name in names:
        folder = os.path.join(os.path.abspath(root), name)
        if not os.path.isdir(folder):
            loose += 1
        elif is_package(name):
            left_out[PACKAGE] += 1
        elif os.path.exists(os.path.join(folder, RECORD_NAME)) or (name == UNSURE and guesses):
            left_out[OWN_OUTPUT] += 1
        else:
            found = FileListing(left_out=left_out, ours=guesses)
            walk_folder(folder, found, {(status.st_dev, status.st_ino)})
            if not found.paths and name not in record.folders:
                raise InputError(f"the category {folder} holds no images; add some, or remove it")
            pairs += [(path, tidy_label(readable(name)) or name) for path in found.paths]
    guesses |= read_record(root).paths(os.path.abspath(root))  # another run may have added some
    pairs = [(path, label) for path, label in pairs if path not in guesses]
    if not pairs and guesses:
        raise InputError(f"{root} holds only scenesig's own guesses; move some to correct them")
    if not pairs:
        raise InputError(f"{root} holds no category folders; put each category's images in one")
    if loose:
        left_out["in no category folder"] += loose
    return pairs


def _from_table(table: LabelTable) -> list[tuple[str, str]]:
    pairs = []
    missing = []
    header = table.rows[table.header]
    if table.is_in_code_page():
        log.warning(
            "%s is not Unicode, and is read as %s; if names look wrong, save it as CSV UTF-8",
            table.path,
            table.encoding,
        )
    for row, line in list(zip(table.rows, table.lines, strict=True))[table.header + 1 :]:
        label = table.decided_label(row)
        if not label or row == header:
            continue
        if any(cell.strip() for cell in row[len(header) :]):
            raise InputError(
                f"{table.path}, line {line}: more cells than the header has; "
                f"put quotes around text that holds {table.delimiter!r}"
            )
        path = table.file_of(row)
        if not table.cell(row, "path").strip():
            missing.append(f"line {line}: the label {label} has no path")
        elif not os.path.isfile(path):
            missing.append(f"line {line}: there is no file {path}")
        pairs.append((path, label))
    if missing:
        more = f"; and {len(missing) - 5:,} more" if len(missing) > 5 else ""
        raise InputError(
            f"{table.path}, {'; '.join(missing[:5])}{more}. Correct or delete such rows; "
            "relative paths start from the table's own folder"
        )
    if not pairs:
        log.warning(
            "%s has no row that a person decided: change a label, or set decided_by to user",
            table.path,
        )
    return pairs
