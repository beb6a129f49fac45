"""What a person has decided of a picture, and which decision stands where there are several."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import NamedTuple

from scenesig.labels.identity import file_part
from scenesig.labels.names import DEFAULT_GROUP, is_same_label

log = logging.getLogger(__name__)


class Medium(IntEnum):
    """How a decision was made. All else being equal, the later of these outranks the earlier."""

    KEYWORD = auto()
    FOLDER = auto()
    TABLE = auto()
    LINK = auto()
    CATALOGUE = auto()


class Decision(NamedTuple):
    """A person's label for one picture. It is an example, or else a correction.

    Attributes
    ----------
    path
        Where the picture is, or was last seen.
    label
        A category, or ``none``.
    content_id
        As `scenesig.labels.identity` gives it, if known.
    revision
        0 for an example. Whatever we write carries its label's revision, and a person's change to
        that has the next one. So the latest word wins, wherever it was said.
    source
        The folder, table or sidecar that holds it.
    rejects
        The tag that was removed, if that is all that the person did.
    may_be_example
        It is from a table that does not tell corrections from repeated examples.
    teaches
        False if it only agrees with a sure guess. Examples are taken for a fair sample of their
        category, and many typical ones would make the model reject the others.
    """

    path: str
    label: str
    medium: Medium
    content_id: str = ""
    revision: int = 0
    source: str = ""
    rejects: str = ""
    may_be_example: bool = False
    line: int = 0  # in a table
    teaches: bool = True

    @property
    def is_correction(self) -> bool:
        return self.revision > 0

    def picture(self) -> str:
        """Return what the decisions on one picture share."""
        return file_part(self.content_id) or os.path.realpath(self.path)


@dataclass
class Decisions:
    """All that stands of what a person has said for one group.

    Attributes
    ----------
    found
        Those whose pictures are at their paths.
    missing
        Those whose pictures were not found.
    shown
        For each results table that was read, the categories of the run that wrote it.
    """

    found: list[Decision] = field(default_factory=list)
    missing: list[Decision] = field(default_factory=list)
    group: str = DEFAULT_GROUP
    shown: dict[str, set[str]] = field(default_factory=dict)

    def to_learn(self) -> dict[str, str]:
        """Return labels by path. Neither copies nor moves change what corrections teach."""
        taught = [x for x in self.found if x.teaches]
        labels = dict(sorted((x.path, x.label) for x in taught if not x.is_correction))
        corrected = {(x.picture(), x.label): x.path for x in taught if x.is_correction}
        return labels | {path: label for (_, label), path in sorted(corrected.items())}


def settle(decisions: Iterable[Decision]) -> list[Decision]:
    """Return the decisions that stand, of some that are in the order in which they were given."""
    by_picture = defaultdict(list)
    for decision in sorted(decisions, key=lambda decision: decision.medium):
        by_picture[decision.picture()].append(decision)
    return [decision for rivals in by_picture.values() for decision in _standing(rivals)]


def _standing(rivals: list[Decision]) -> list[Decision]:
    """Keep the highest revision. Copies of a picture can differ in it, but one file cannot."""
    if len(rivals) == 1:
        return rivals
    examples = {x.label for x in rivals if not x.is_correction}
    rivals = [x for x in rivals if not (x.may_be_example and x.label in examples)]
    highest = max(x.revision for x in rivals)
    latest = [x for x in rivals if x.revision == highest]
    # To remove a tag does not contradict another label.
    latest = [x for x in latest if not _is_outdone(x, latest)]
    by_file: dict[str, Decision] = {}
    for decision in latest:
        file = os.path.realpath(decision.path)
        if file in by_file and (earlier := by_file[file].label) != decision.label:
            path, label = decision[:2]
            log.warning("%s is given as %s and as %s; using %s", path, earlier, label, label)
        by_file[file] = decision
    return list(by_file.values())


def _is_outdone(removal: Decision, rivals: list[Decision]) -> bool:
    return bool(removal.rejects) and any(
        not (x.rejects or is_same_label(x.label, removal.rejects)) for x in rivals
    )
