"""The text of a table, which a spreadsheet may have saved in its system's code page."""

import codecs
import json
import logging
import re
from itertools import islice

from scenesig.errors import InputError, UsageError

log = logging.getLogger(__name__)

# What spreadsheets write.
_CODE_PAGES = [f"cp{number}" for number in (*range(1250, 1258), 874, 932, 949)]
_CODE_PAGES += ["gb18030", "big5", "mac_roman"]
_LEAST_LEAD = 2  # how many times likelier than any other reading the best must be
_MOST_WORDS = 2000
_WORD = re.compile(rb"(?:[\x80-\xff]+[@-~]?|[A-Za-z])+")  # a character's second byte may be ASCII
_ICELANDIC_OR_TURKISH = set("ðþýÐÞÝ")  # their code pages differ in nothing else


def decode_table(data: bytes, name: str, code_page: str | None) -> tuple[str, str]:
    """Return the text and its encoding. `code_page` is for a table that is not Unicode."""
    try:
        given = code_page and codecs.lookup(code_page).name
        unicode = json.detect_encoding(data)
        return data.decode(unicode), unicode
    except LookupError:
        raise UsageError(f"there is no encoding {code_page!r}; try one such as cp1252") from None
    except UnicodeError:
        encoding = given or _guess(data, name)
    try:
        return data.decode(encoding), encoding
    except (UnicodeError, LookupError) as error:
        raise InputError(f"{name} is not in {encoding}; save it as CSV UTF-8") from error


def _guess(data: bytes, name: str) -> str:
    import chardet

    # Among paths and numbers, a few words of another script would count for nothing.
    words = dict.fromkeys(word for word in _WORD.findall(data) if not word.isascii())
    sample = b" ".join(islice(words, _MOST_WORDS))
    readings: dict[str, tuple[str, float]] = {}
    for guess in chardet.detect_all(sample, ignore_threshold=True, include_encodings=_CODE_PAGES):
        encoding = codecs.lookup(guess["encoding"] or "cp1252").name
        readings.setdefault(sample.decode(encoding, "replace"), (encoding, guess["confidence"]))
    (text, (encoding, confidence)), *others = readings.items()
    is_close = any(confidence < _LEAST_LEAD * rival for _, (_, rival) in others)
    if is_close or not confidence or not _ICELANDIC_OR_TURKISH.isdisjoint(text):
        listed = " or ".join(f"{x[:30]!r} ({y})" for x, (y, _) in islice(readings.items(), 3))
        raise InputError(
            f"{name} is not Unicode, and its code page is ambiguous: it could say {listed}. Save "
            "it as CSV UTF-8, or name the code page with `encoding=`"
        )
    log.warning("%s is not Unicode, and is read as %s: %s", name, encoding, text[:60])
    return encoding
