"""What the page shows, and what each of its actions does."""

import os
import random
import threading
import time
from collections.abc import Sequence

import numpy as np

from scenesig.arrays import Integers
from scenesig.catalogues.corrections import read_corrections
from scenesig.catalogues.sidecar_names import adobe_sidecar, usual_sidecar
from scenesig.errors import InputError
from scenesig.files.text import readable
from scenesig.labelling.browser import Browser
from scenesig.labelling.cards import Json, stacked
from scenesig.labelling.finishing import Finisher
from scenesig.labelling.journal import CHECKED, SKIPPED
from scenesig.labelling.knowledge import Knowledge
from scenesig.labelling.learner import Flags, Guesses, Learner
from scenesig.labelling.questions import BATCH, Questions
from scenesig.labelling.store import Action, LabelStore, checked_name
from scenesig.labels.answers import Answer
from scenesig.labels.names import label_key

PAGE = 72

_MOST_NAMED = 100
_COVER = 4
_MOST_TAUGHT_AT_ONCE = 10
_FRESH_SECONDS = 3  # after which a photo may have been deleted


class LabellingSession:
    """One collection, one label table, and the model that the answers give."""

    def __init__(self, learner: Learner, store: LabelStore, finisher: Finisher) -> None:
        self.indexer = learner.indexer
        self.learner = learner
        self.store = store
        self.finisher = finisher
        self.browser = Browser(self.indexer)
        self.questions = Questions(learner)
        self._lock = threading.Lock()
        self._known: tuple[object, float, Knowledge] | None = None
        store.identify = self.indexer.content_ids
        store.said_elsewhere = self._said_elsewhere
        self._take_results()

    def knowledge(self) -> Knowledge:
        with self._lock:
            earlier = self.finisher.earlier
            key = self.store.refresh(), id(earlier)
            if not self._known or self._known[0] != key or self._has_lost_a_photo(*self._known[1:]):
                self._known = (
                    key,
                    time.monotonic(),
                    Knowledge(self.store, earlier.decisions, earlier.tags),
                )
            return self._known[2]

    def state(self) -> Json:
        """Return the tags, and how far the work in the background has come."""
        indexer, knowledge = self.indexer, self.knowledge()
        is_learning = self.learner.follow(knowledge)
        problems = list(indexer.problems.copy().items())
        obstacle = self.store.obstacle and f"Your answers wait, because {self.store.obstacle}"
        return {
            "name": self.browser.folder_names()[0],
            "tags": [self._summary(knowledge, tag) for tag in knowledge.answers],
            "themes": self.browser.themes(),
            "images": indexer.size,
            "done": indexer.done,
            "isLearning": is_learning,
            "unreadable": len(problems),
            "problems": [(readable(x), readable(y)) for x, y in problems[:_MOST_NAMED]],
            "trouble": readable(indexer.failure or obstacle or self.learner.failure),
            "writing": self.finisher.choices(),
        }

    def question(self, kind: str, subject: str) -> Json:
        """Return the photos for a tag's question; or those that would start a tag."""
        knowledge, questions = self.knowledge(), self.questions
        choosers = {
            "unsure": questions.unsure,
            "check": questions.to_check,
            "measure": questions.to_measure,
        }
        if kind in choosers:
            return {"cards": choosers[kind](knowledge, self._tag(knowledge, subject))}
        if kind == "words":
            order, count = self.browser.matching(subject)
        elif kind == "theme":
            order, count = self.browser.theme(self._number(subject))[: 20 * BATCH], 20 * BATCH
        else:
            order, count = self.browser.like(self._number(subject), 10 * BATCH), 1
        likely = set(order[:count].tolist())
        cards = stacked(self.indexer, order, BATCH).cards
        return {"cards": [card | {"isYes": card["id"] in likely} for card in cards]}

    def browse(self, chosen: Json, start: int) -> Json:
        """Return a page of the photos that have the `chosen` tag, period, folder and words."""
        knowledge = self.knowledge()
        order = self._chosen(knowledge, chosen)
        cards, end = stacked(self.indexer, order, PAGE, min(start, len(order)))
        tagged = {tag: self._has(knowledge, tag) for tag in knowledge.answers}
        for card in cards:
            card["tags"] = [tag for tag, has in tagged.items() if has[card["id"]]]
        found = {"cards": cards, "total": len(order), "next": end if end < len(order) else None}
        return found | {"months": self.browser.months(), "folders": self.browser.folder_names()}

    def photo(self, number: int) -> Json:
        """Return its date and path, and for every tag a person's answer or the model's guess."""
        knowledge, guesses, path = (
            self.knowledge(),
            self.learner.guesses,
            self.indexer.paths[number],
        )
        tags = []
        for tag, answers in knowledge.answers.items():
            guess = (
                "sure" if guesses.sure[tag][number] else "unsure" * int(guesses.unsure[tag][number])
            )
            answer = answers.get(path, False if path in knowledge.closed else None)
            tags.append({"name": tag, "answer": answer, "guess": guess})
        date = str(self.indexer.dates[number])[:16].replace("T", " ")
        return {
            "path": readable(path),
            "date": date,
            "folder": self.browser.folder_of(number),
            "tags": tags,
        }

    def answer(
        self, kind: str, name: str, yes: Sequence[int], no: Sequence[int], skipped: Sequence[int]
    ) -> tuple[str, Action]:
        """Take the answers to a question of this kind, or with ``photo`` for one photo."""
        knowledge, paths = self.knowledge(), self.indexer.paths
        if kind == "start" and not yes:
            raise InputError("choose at least one photo that has this tag")
        tag = (
            checked_name(name, knowledge.answers) if kind == "start" else self._tag(knowledge, name)
        )
        answers = {paths[x]: is_yes for is_yes, some in [(True, yes), (False, no)] for x in some}
        notes = {(SKIPPED, tag, paths[number]): True for number in skipped}
        if kind == "measure":
            notes |= self.questions.tally_with(knowledge, tag, answers)
        if kind == "check":
            notes = {(CHECKED, tag, paths[number]): True for number in [*yes, *no, *skipped]}
            answers = {x: y for x, y in answers.items() if knowledge.answers[tag].get(x) != y}
        return tag, self.store.answer(tag, answers, notes, may_replace=kind in ("check", "photo"))

    def answer_all(self, chosen: Json, name: str, is_yes: bool) -> tuple[str, Action]:
        """Answer for all that `browse` shows and that has no answer. Only a few are learnt from."""
        knowledge = self.knowledge()
        tag = checked_name(name, knowledge.answers) if is_yes else self._tag(knowledge, name)
        paths = [self.indexer.paths[x] for x in self._chosen(knowledge, chosen).tolist()]
        paths = [path for path in paths if path not in knowledge.answers.get(tag, ())]
        unlearnt = random.Random(0).sample(paths, max(0, len(paths) - _MOST_TAUGHT_AT_ONCE))
        return tag, self.store.answer(tag, dict.fromkeys(paths, is_yes), unlearnt=unlearnt)

    def rename(self, name: str, new: str | None) -> tuple[str, Action]:
        """Rename a tag, merge it with another, or with no new name delete it."""
        knowledge = self.knowledge()
        tag = self._tag(knowledge, name)
        if label_key(tag) not in knowledge.own:
            raise InputError(f"{tag} is also taught outside this page; change it there, and update")
        new = None if new is None else checked_name(new, knowledge.answers.keys() - {tag})
        return new or "", self.store.rename(tag, new)

    def write(self, choices: Json) -> Json:
        written = self.finisher.write(self.knowledge(), choices)
        if written.get("isDone"):
            self._take_results()
        return written

    def tagged(self, tag: str) -> Flags:
        """Tell which photos now have a tag."""
        return self._has(self.knowledge(), tag)

    def _take_results(self) -> None:
        if (earlier := self.finisher.earlier).rows:
            self.learner.guesses = Guesses(self.indexer, earlier.digest, earlier.rows)

    def _summary(self, knowledge: Knowledge, tag: str) -> Json:
        has = self._has(knowledge, tag)
        given = self.indexer.ids_of(
            path for path, is_yes in knowledge.answers[tag].items() if is_yes
        )
        return self.questions.progress(knowledge, tag) | {
            "name": tag,
            "count": int(has.sum()),
            "answers": len(knowledge.answers[tag]),
            "cover": list(
                dict.fromkeys([*given[:_COVER].tolist(), *np.flatnonzero(has)[:_COVER].tolist()])
            )[:_COVER],
        }

    def _has(self, knowledge: Knowledge, tag: str) -> Flags:
        """Tell which photos have a tag, by a person's answer or else by the model's guess."""
        answers, ids_of = knowledge.answers[tag], self.indexer.ids_of
        has = self.learner.guesses.sure[tag].copy()
        has[ids_of([*answers, *knowledge.closed, *knowledge.gone])] = False
        has[ids_of(path for path, is_yes in answers.items() if is_yes)] = True
        return has

    def _chosen(self, knowledge: Knowledge, chosen: Json) -> Integers:
        is_chosen = self.browser.is_in(chosen["period"], chosen["folder"])
        if chosen["tag"]:
            is_chosen &= self._has(knowledge, self._tag(knowledge, chosen["tag"]))
        if not chosen["words"]:
            return self.browser.latest_first(is_chosen)
        best, count = self.browser.matching(chosen["words"])
        matches: Integers = best[:count][is_chosen[best[:count]]]
        return matches

    def _tag(self, knowledge: Knowledge, name: str) -> str:
        tag = next((x for x in knowledge.answers if label_key(x) == label_key(name)), None)
        if tag is None:
            raise InputError(f"there is no tag {name}")
        return tag

    def _number(self, text: str) -> int:
        if not (text.isdecimal() and int(text) < self.indexer.size):
            raise InputError("there is no such photo")
        return int(text)

    def _said_elsewhere(self, path: str) -> list[Answer]:
        """A catalogue's correction counts even if no run has learnt it yet."""
        earlier = self.finisher.earlier
        sidecars = filter(None, [usual_sidecar(path), adobe_sidecar(path)])
        tags = list(self._known[2].answers) if self._known else []
        of_sidecars, _ = read_corrections(sidecars, earlier.group, tags, self.indexer.content_ids)
        return [x.answer() for x in [*of_sidecars, *earlier.by_path.get(path, ())]]

    def _has_lost_a_photo(self, since: float, knowledge: Knowledge) -> bool:
        if time.monotonic() - since < _FRESH_SECONDS or not self._known:
            return False
        self._known = self._known[0], time.monotonic(), knowledge
        return knowledge.gone != {path for path in knowledge.entries if not os.path.isfile(path)}
