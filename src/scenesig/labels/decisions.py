"""What a person has decided of a picture, and which decision stands where there are several."""

import logging
import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from enum import IntEnum, auto
from typing import NamedTuple

from scenesig.labels.answers import Answer
from scenesig.labels.identity import file_part
from scenesig.labels.names import DEFAULT_GROUP, is_same_label, label_key
from scenesig.learning.head import NONE, is_none

log = logging.getLogger(__name__)


class Medium(IntEnum):
    """How a decision was made. All else being equal, the later of these outranks the earlier."""

    KEYWORD = auto()
    FOLDER = auto()
    RECORD = auto()  # our note, with a tag or a link, of a correction that was made elsewhere
    CARRIED = auto()  # the same in a table of results or decisions
    TABLE = auto()
    LINK = auto()
    CATALOGUE = auto()


class Decision(NamedTuple):
    """A person's yes or no to one tag for one picture. It is an example, or else a correction.

    Attributes
    ----------
    path
        Where the picture is, or was last seen.
    label
        A category; or ``none``, which says no to every tag that has no yes with it or later.
        It is empty where a correction is withdrawn.
    content_id
        As `scenesig.labels.identity` gives it, if known.
    revision
        0 for an example. Whatever we write carries its label's revision, and a person's change to
        that has the next one. So the latest word wins, wherever it was said.
    source
        The folder, table or sidecar that holds it.
    withdraws
        The label of the correction that is withdrawn.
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
    withdraws: str = ""
    line: int = 0  # in a table
    teaches: bool = True
    is_yes: bool = True

    @property
    def is_correction(self) -> bool:
        return self.revision > 0

    def answer(self) -> Answer:
        return Answer(self.label, self.is_yes, self.revision)

    def saying(self, answers: Iterable[Answer]) -> list["Decision"]:
        """Return a decision like this one for each answer."""
        return [self._replace(**answer._asdict()) for answer in answers]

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

    def to_learn(self) -> list[tuple[str, str]]:
        """Return each yes as a path and a label. Neither copies nor moves change what it teaches.

        A picture that has a tag is no example of ``none``, though it may have no other.
        """
        taught = [x for x in self.found if x.teaches and x.is_yes]
        tagged = {x.picture() for x in self.found if x.is_yes and not is_none(x.label)}
        examples = sorted((x.path, x.label) for x in taught if not x.is_correction)
        corrected = {
            (x.picture(), x.label): x.path
            for x in taught
            if x.is_correction and not (is_none(x.label) and x.picture() in tagged)
        }
        return examples + [(path, label) for (_, label), path in sorted(corrected.items())]


def supersedes(revision: int, earlier: int) -> bool:
    """Tell whether a label may replace another, in a table, a tag or a link.

    Guesses and examples have the revision 0. So only a correction replaces a correction, and only
    one of equal or higher revision.
    """
    return revision >= earlier


def settle(decisions: Iterable[Decision]) -> list[Decision]:
    """Return the decisions that stand, of some that are in the order in which they were given."""
    by_picture = defaultdict(list)
    for decision in decisions:
        by_picture[decision.picture()].append(decision)
    return [decision for rivals in by_picture.values() for decision in standing(rivals)]


def standing(rivals: list[Decision]) -> list[Decision]:
    """Replay the decisions on one picture from the earliest, each in place of those it answers."""
    rivals = _without_withdrawn(rivals)
    rivals += _retyped(rivals)
    sources = {source: at for at, source in enumerate(dict.fromkeys(x.source for x in rivals))}

    def moment(decision: Decision) -> tuple[int, Medium, int, bool]:
        """A none comes before the tags that were given with it."""
        is_tag = not is_none(decision.label)
        return decision.revision, decision.medium, sources[decision.source], is_tag

    by_label = defaultdict[str, dict[str, Decision]](dict)  # and then by file
    ties: dict[Answer, Decision] = {}
    in_order = list(dict.fromkeys(sorted(rivals, key=moment)))
    for new in in_order:
        file = os.path.realpath(new.path)
        for by_file in by_label.values():
            replaced = [by_file.pop(x) for x in _replaced(new, file, by_file)]
            tied = (x.answer() for x in replaced if x.is_yes and x.revision == new.revision)
            ties |= {answer: new for answer in tied if answer != new.answer()}
        by_label[label_key(new.label)][file] = new
    lasting = {x for by_file in by_label.values() for x in by_file.values()}
    stood = [decision for decision in in_order if decision in lasting]
    for answer in ties.keys() - {decision.answer() for decision in stood}:
        _warn_of_tie(answer, ties[answer], stood)
    return stood


def _replaced(new: Decision, file: str, by_file: dict[str, Decision]) -> list[str]:
    """Return the files whose decision it replaces, of some that all give one answer.

    Each copy of a picture may have its own. A table of examples overrides a file's folder.
    """
    if not by_file:
        return []
    old = by_file.get(file) or next(reversed(by_file.values()))
    is_same = is_same_label(old.label, new.label)
    is_example = new.is_yes and not new.is_correction
    is_overridden = is_example and old.medium < new.medium == Medium.TABLE
    if not (is_same or is_none(new.label) or is_overridden):
        return []
    if old.revision < new.revision or (is_same and old.is_yes != new.is_yes):
        return list(by_file)
    return [file] if file in by_file else []


def _warn_of_tie(lost: Answer, winner: Decision, stood: list[Decision]) -> None:
    tags = (x.label for x in stood if x.is_yes and not is_none(x.label))
    label = ", ".join(dict.fromkeys(tags)) or NONE
    if lost.revision:
        log.warning("%s was corrected to %s before; using %s", winner.path, lost.label, label)
    else:
        log.warning("%s is given as %s and as %s; using %s", winner.path, lost.label, label, label)


def _retyped(rivals: list[Decision]) -> list[Decision]:
    """Return a no to what we recorded in place of a guess, if a table now has another there."""
    notes = Medium.RECORD, Medium.CARRIED
    recorded = {x.answer() for x in rivals if x.medium in notes}
    in_hand = {x.answer() for x in rivals if x.medium not in notes}
    edits = [x for x in rivals if x.medium is Medium.TABLE]
    retyped = {x.revision for x in edits if not x.is_yes and x.answer() in recorded}
    successors = {x.revision: x for x in edits if x.is_yes and x.revision in retyped}
    return [
        successors[x.revision]._replace(label=x.label, is_yes=False)
        for x in sorted(recorded - in_hand)
        if x.is_yes and x.revision in successors and not is_none(x.label)
    ]


def _without_withdrawn(rivals: list[Decision]) -> list[Decision]:
    """Drop withdrawn corrections, unless a catalogue or a moved link still shows them."""
    withdrawn = {
        label_key(x.withdraws): x.revision for x in sorted(rivals, key=_revision) if not x.label
    }

    def is_withdrawn(decision: Decision) -> bool:
        is_in_reach = decision.is_correction and decision.medium <= Medium.TABLE
        return is_in_reach and supersedes(
            withdrawn.get(label_key(decision.label), 0), decision.revision
        )

    return [x for x in rivals if x.label and not is_withdrawn(x)]


def _revision(decision: Decision) -> int:
    return decision.revision
