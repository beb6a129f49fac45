"""Labels that a person is unlikely to have meant: typos, and stray words."""

import difflib
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from scenesig.labels.decisions import Decision
from scenesig.labels.names import USER, WITHDRAWN, label_key
from scenesig.learning.head import NONE

_LEAST_SIMILARITY = 0.75  # difflib's ratio for one wrong letter in four
_MOST_MISTYPED_EXAMPLES = 2
_RARER = 4
_STATUSES = "ok", "unsure", "skipped"


def mistaken_labels(decisions: Sequence[Decision], established: Collection[str]) -> Iterator[str]:
    """Yield a line for each label that needs a second look.

    Those in `established` are beyond doubt: they have a folder, were confirmed, or were written by
    an earlier run.
    """
    uses = defaultdict[str, list[Decision]](list)
    for decision in decisions:
        if decision.label and decision.is_yes:
            uses[label_key(decision.label)].append(decision)
    sure = {label_key(name): name for name in [NONE, *established]}
    names = {key: found[0].label for key, found in uses.items()} | sure
    counts = defaultdict(int, {key: len(found) for key, found in uses.items()})
    for key, found in uses.items():
        if key in sure:
            continue
        if found[0].is_correction and (key in _STATUSES or not any(map(str.isalnum, key))):
            yield (
                f"{places_of(found)}: is {names[key]} meant as a category? To leave a photo "
                f"undecided, put its label back; else say so once with `confirmed={[names[key]]}`"
            )
        elif meant := _closest(key, _likelier(found, sure, counts)):
            yield (
                f"{places_of(found)}: is {names[key]} a typo for {names[meant]}? Correct it or, if "
                f"it is a new category, say so once with `confirmed={[names[key]]}`"
            )


def meant_decider(text: str) -> str:
    """Return the word of which a ``decided_by`` cell is a misspelling, if it is one."""
    key = label_key(text)
    return "" if key in (USER, WITHDRAWN) else _closest(key, [USER, WITHDRAWN])


def places_of(decisions: Sequence[Decision]) -> str:
    """Name every line of a table that holds one of these, and the first other place."""
    lines = defaultdict(list)
    others = []
    for decision in decisions:
        if decision.line:
            lines[decision.source].append(str(decision.line))
        else:
            others.append(decision.source)
    places = [f"{x}, line{'s' * (len(y) > 1)} {', '.join(y)}" for x, y in lines.items()]
    others = list(dict.fromkeys(others))
    more = f" and {len(others) - 1:,} more" if len(others) > 1 else ""
    return "; ".join([*places, *(other + more for other in others[:1])])


def _likelier(uses: list[Decision], sure: Collection[str], counts: dict[str, int]) -> set[str]:
    """Return the labels that may have been meant. A data set's own classes are often alike."""
    if all(decision.is_correction for decision in uses):
        return {*sure, *(key for key, count in counts.items() if count > len(uses))}
    if len(uses) > _MOST_MISTYPED_EXAMPLES:
        return set()
    return {key for key, count in counts.items() if count >= _RARER * len(uses)}


def _closest(key: str, others: Collection[str]) -> str:
    """Labels that differ in their digits, such as years, are different."""
    digits = re.findall(r"\d", key)
    candidates = sorted(other for other in others if re.findall(r"\d", other) == digits)
    return "".join(difflib.get_close_matches(key, candidates, 1, _LEAST_SIMILARITY))
