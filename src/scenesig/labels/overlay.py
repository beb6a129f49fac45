"""From a model's verdicts to rows, in which a person's yes or no to a tag outranks its guess."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from scenesig.files.paths import real_path_finder
from scenesig.images.sources import ImageInfo
from scenesig.labels.answers import Answer, join_cell, spell_answers
from scenesig.labels.decisions import Decision, Decisions, standing
from scenesig.labels.identity import content_id, file_part
from scenesig.labels.names import EXAMPLE, USER, label_key
from scenesig.labels.results import (
    MAY_ALSO_BE,
    NOT_FOUND,
    NOT_IN_RUN,
    NOT_LEARNT,
    REPLACED,
    Basis,
    Row,
)
from scenesig.learning.head import NONE, is_none
from scenesig.learning.verdicts import Verdict


class Guess(NamedTuple):
    """A verdict, and the title of the model that gave it. An image that was skipped has none."""

    image: ImageInfo
    verdict: Verdict | None
    title: str


@dataclass
class Overlay:
    """A person's decisions, for a model with these `categories`.

    Attributes
    ----------
    judged
        The categories that it could rule out.
    is_single
        Whether a guess may only be a photo's one tag.
    partners
        For each RAW and JPEG of one shot, the other. They share what was decided of either.
    """

    decisions: Decisions
    categories: Collection[str]
    judged: Collection[str] = ()
    fallback_reason: str = ""
    is_single: bool = False
    partners: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._found = set(self.decisions.found)
        self._real_path = real_path_finder()
        self._by_content = defaultdict[str, dict[Answer, Decision]](dict)  # one for all copies
        self._by_file = defaultdict[str, list[Decision]](list)
        for decision in self.decisions.found + self.decisions.missing:
            if decision.content_id:
                self._by_content[file_part(decision.content_id)][decision.answer()] = decision
            if decision.path:
                self._by_file[self._real_path(decision.path)].append(decision)

    def rows(self, guesses: Iterable[Guess]) -> Iterator[Row]:
        """Yield a row for each guess, and then one for each corrected picture that had none."""
        basis = self._basis()
        written = set[str]()
        for guess in guesses:
            row = self._blank_row(guess)
            said = self._said_of(row)
            written.update(decision.picture() for decision in said)
            yield self._filled(row, guess.verdict, said).resting_on(basis)

        absent = defaultdict[str, list[Decision]](list)
        for decision in self.decisions.found + self.decisions.missing:
            if decision.is_correction and decision.picture() not in written:
                absent[decision.picture()].append(decision)
        for said in absent.values():
            path, is_found = said[-1].path, said[-1] in self._found
            note = NOT_IN_RUN if is_found else NOT_FOUND
            if not is_found and os.path.isfile(path):
                path, note = "", REPLACED + path
            row = Row(path, "", "", None, "skipped", "", note, group=self.decisions.group)
            yield self._filled(row, None, said).resting_on(basis)

    def _basis(self) -> Basis:
        taught = frozenset(map(label_key, self.categories))
        dropped = frozenset(map(label_key, self.decisions.dropped)) - taught
        return Basis(
            dropped | taught,
            frozenset(map(label_key, self.judged)),
            dropped,
            self.fallback_reason,
            self.decisions.withdrawn,
            self.decisions.present_ids,
        )

    def _blank_row(self, guess: Guess) -> Row:
        image, verdict, title = guess
        group = self.decisions.group
        if verdict is None:
            return Row(image.key, "", "", None, "skipped", "", str(image.problem), group=group)
        guessed = str(verdict.predicted), verdict.confidence
        identity = content_id(image.digest, image.fingerprint)
        return Row(image.key, "", *guessed, "none", title, verdict.doubt, "", group, identity)

    def _said_of(self, row: Row) -> list[Decision]:
        if not (self._by_file or self._by_content):
            return []
        at_path = self._by_file.get(self._real_path(row.path), [])
        if row.status == "skipped":
            return [decision for decision in at_path if decision.is_correction]
        of_copies = self._by_content.get(file_part(row.content_id), {})
        said = list(of_copies.values()) or self._found_among(at_path)
        if partner := self.partners.get(row.path):
            of_partner = self._found_among(self._by_file.get(self._real_path(partner), []))
            return standing(of_partner + said)
        return said

    def _found_among(self, decisions: list[Decision]) -> list[Decision]:
        return [decision for decision in decisions if decision in self._found]

    def _filled(self, row: Row, verdict: Verdict | None, said: Sequence[Decision]) -> Row:
        """Put in the person's tags, and then the guesses at those that they have not answered."""
        guesses = verdict.each() if verdict else []
        if not (guesses or said):
            return row
        latest = sorted(said, key=lambda x: -x.revision)
        firsts = {x.label: x for x in reversed(latest) if x.is_yes and not is_none(x.label)}
        given = sorted(
            firsts.values(), key=lambda x: (x.label not in self.categories, latest.index(x))
        )
        answered = {label_key(decision.label) for decision in said}
        guesses = [x for x in guesses if answered.isdisjoint([label_key(str(x.label)), NONE])]
        if self.is_single:
            guesses = [] if given and given[0].label in self.categories else guesses[:1]

        cells: dict[str, Any]
        if given:
            label = given[0].label
            note = "" if label in self.categories else NOT_LEARNT
            cells = {"status": "ok", "note": note, "decided_by": _decider(given[:1])}
        elif guesses:
            best, *guesses = guesses
            label = str(best.label)
            cells = {"status": best.status, "note": best.doubt, "confidence": best.confidence}
        else:
            label = ""
            cells = {"status": "none", "note": "", "decided_by": _decider(said)}
        if unsure := ", ".join(str(x.label) for x in guesses if x.doubt):
            cells["note"] = "; ".join(filter(None, [cells["note"], MAY_ALSO_BE + unsure]))
        if row.status == "skipped":
            cells = {"decided_by": USER, "content_id": said[-1].content_id}
        also = join_cell(
            [x.label for x in given[1:]] + [str(x.label) for x in guesses if not x.doubt]
        )
        answers = sorted(
            dict.fromkeys(x.answer() for x in said if x.is_correction), key=Answer.rank
        )
        return row._replace(
            **cells,
            label=label,
            label_was=label,
            also=also,
            also_was=also,
            answers=spell_answers(answers),
            revision=max((x.revision for x in answers), default=0),
        )


def _decider(decisions: Sequence[Decision]) -> str:
    return USER if any(decision.is_correction for decision in decisions) else EXAMPLE
