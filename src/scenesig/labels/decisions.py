"""What a person has decided of a picture, and which decision stands where there are several."""

import logging
import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from enum import IntEnum, auto
from typing import NamedTuple

from scenesig.labels.identity import file_part
from scenesig.labels.names import DEFAULT_GROUP, is_same_label, label_key
from scenesig.learning.head import NONE

log = logging.getLogger(__name__)


class Medium(IntEnum):
    """How a decision was made. All else being equal, the later of these outranks the earlier."""

    KEYWORD = auto()
    FOLDER = auto()
    RECORD = auto()  # our note, with a tag or a link, of a correction that was made elsewhere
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
        A category, or ``none``. It is empty where a correction is withdrawn.
    content_id
        As `scenesig.labels.identity` gives it, if known.
    revision
        0 for an example. Whatever we write carries its label's revision, and a person's change to
        that has the next one. So the latest word wins, wherever it was said.
    source
        The folder, table or sidecar that holds it.
    rejects
        The tag that was removed, or the label that was withdrawn, if that is all that was done.
    teaches
        False if it only agrees with a sure guess. Examples are taken for a fair sample of their
        category, and many typical ones would make the model reject the others. Also false for a
        tag or link of a category that the run has no other word of.
    """

    path: str
    label: str
    medium: Medium
    content_id: str = ""
    revision: int = 0
    source: str = ""
    rejects: str = ""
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
    dropped
        The categories that are no longer taught, on purpose.
    withdrawn
        The revision that was withdrawn, by its `picture` and the key of its label.
    present_ids
        The id that each picture has now, by those that it had before it was turned or edited.
    """

    found: list[Decision] = field(default_factory=list)
    missing: list[Decision] = field(default_factory=list)
    group: str = DEFAULT_GROUP
    shown: dict[str, set[str]] = field(default_factory=dict)
    dropped: Collection[str] = ()
    withdrawn: dict[tuple[str, str], int] = field(default_factory=dict)
    present_ids: dict[str, str] = field(default_factory=dict)

    def dropping(self, names: Collection[str]) -> "Decisions":
        """Return these without the corrections to some categories, unless examples teach those."""
        taught = {label_key(x.label) for x in self.found if not x.is_correction}
        dropped = set(map(label_key, [*self.dropped, *names])) - taught
        found, missing = (
            [x for x in decisions if label_key(x.label) not in dropped]
            for decisions in (self.found, self.missing)
        )
        return replace(self, found=found, missing=missing, dropped=dropped)

    def to_learn(self) -> dict[str, str]:
        """Return labels by path. Neither copies nor moves change what corrections teach."""
        taught = [x for x in self.found if x.teaches]
        labels = dict(sorted((x.path, x.label) for x in taught if not x.is_correction))
        corrected = {(x.picture(), x.label): x.path for x in taught if x.is_correction}
        return labels | {path: label for (_, label), path in sorted(corrected.items())}


def revised(revision: int, written: str, shown: str) -> int:
    """Return the revision of the label that is `shown` where we wrote one of this revision."""
    return revision + (not is_same_label(written or NONE, shown or NONE))


def supersedes(revision: int, earlier: int) -> bool:
    """Tell whether a label may replace another, in a table, a tag or a link.

    Guesses and examples have the revision 0. So only a correction replaces a correction, and only
    one of equal or higher revision.
    """
    return revision >= earlier


def settle(decisions: Iterable[Decision]) -> list[Decision]:
    """Return the decisions that stand, of some that are in the order in which they were given."""
    by_picture = defaultdict(list)
    for decision in sorted(decisions, key=lambda decision: decision.medium):
        by_picture[decision.picture()].append(decision)
    return [decision for rivals in by_picture.values() for decision in _standing(rivals)]


def _standing(rivals: list[Decision]) -> list[Decision]:
    """Keep the highest revision. Copies of a picture may keep different labels; a file has one."""
    rivals = _without_withdrawn(rivals)
    if len(rivals) <= 1:
        return rivals
    highest = max(x.revision for x in rivals)
    latest = [x for x in rivals if supersedes(x.revision, highest)]
    latest = [x for x in latest if x.teaches or x.medium is Medium.TABLE] or latest
    if any(x.medium is not Medium.RECORD for x in latest):
        latest = _without_records(latest)
    # To remove a tag does not contradict another label.
    given = {label_key(x.label) for x in latest if not x.rejects}
    latest = [x for x in latest if not (x.rejects and given - {label_key(x.rejects)})]
    by_file: dict[str, Decision] = {}
    for decision in latest:
        file = os.path.realpath(decision.path)
        if file in by_file and (earlier := by_file[file].label) != decision.label:
            path, label = decision[:2]
            log.warning("%s is given as %s and as %s; using %s", path, earlier, label, label)
        by_file[file] = decision
    return list(by_file.values())


def _without_withdrawn(rivals: list[Decision]) -> list[Decision]:
    """Drop withdrawn corrections, unless a catalogue or a moved link still shows them."""
    withdrawn = {
        label_key(x.rejects): x.revision for x in sorted(rivals, key=_revision) if not x.label
    }

    def is_withdrawn(decision: Decision) -> bool:
        is_in_reach = decision.is_correction and decision.medium <= Medium.TABLE
        return is_in_reach and supersedes(
            withdrawn.get(label_key(decision.label), 0), decision.revision
        )

    return [x for x in rivals if x.label and not is_withdrawn(x)]


def _revision(decision: Decision) -> int:
    return decision.revision


def _without_records(latest: list[Decision]) -> list[Decision]:
    """Drop our recorded copies of corrections, where an original source gives one."""
    in_hand = [x for x in latest if x.medium is not Medium.RECORD]
    labels = {x.label for x in in_hand}
    for record in latest:
        if record.label not in labels:
            path, label = record[:2]
            log.warning("%s was corrected to %s before; using %s", path, label, in_hand[-1].label)
    return in_hand
