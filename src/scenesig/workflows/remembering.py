"""An archive's decisions: those that it remembers, brought up to date from every place."""

import logging
import os
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from scenesig.archive.examples import copy_of, examples_away, new_names
from scenesig.archive.place import DECISIONS, EXAMPLES, LABELS
from scenesig.archive.settings import Settings, reading_of
from scenesig.archive.state import State
from scenesig.catalogues.own_keywords import levels_of
from scenesig.collection import Extractor
from scenesig.errors import InputError, UsageError
from scenesig.images.walk import FileListing, has_visible_entries
from scenesig.labels.decisions import Decision, Decisions, Medium, settle
from scenesig.labels.examples import ExampleList, add_table, list_examples
from scenesig.labels.names import label_key
from scenesig.labels.table import LabelTable
from scenesig.model.classifier import SceneClassifier
from scenesig.search.words import parse_words
from scenesig.workflows.gathering import gather_beside

log = logging.getLogger(__name__)


@dataclass
class Remembered:
    """What stands, to learn from; and the same with each example at its own path, to store."""

    decisions: Decisions
    stored: list[Decision]


@dataclass(frozen=True)
class Memory:
    """The places in which one run of `update` finds decisions.

    Attributes
    ----------
    imported
        Tables of other runs, which are read this once.
    fitted
        The model that the settings name, if any.
    """

    state: State
    settings: Settings
    imported: Sequence[str]
    fitted: SceneClassifier | None
    dropped: Collection[str]
    confirmed: Collection[str]
    extractor: Extractor

    def gather(self, photos: FileListing, results: Sequence[LabelTable] = ()) -> Remembered:
        """Read the examples, the links, the archive's own `results`, and these photos' keywords."""
        settings, fitted = self.settings, self.fitted
        categories = [name for name, _ in parse_words(settings.words)]
        categories += map(str, fitted.classes_) if fitted else []
        listed = list_examples([*self._sources(), *self.imported], settings.encoding, categories)
        self._check_not_taught(listed, categories)
        if dropped := set(map(label_key, self.dropped)):
            examples = (x for x in self.state.decisions if not x.is_correction)
            names = new_names(examples, listed.decisions, self.extractor)
            listed.renamed = {key: name for key, name in names.items() if key in dropped}
        away = examples_away(self._of_sources(), listed.decisions, self.extractor)
        copies = {x: str(copy_of(x, self.state.path(EXAMPLES))) for x in away}
        copies = {x: copy for x, copy in copies.items() if os.path.isfile(copy)}
        for source, count in Counter(x.source for x in copies).items():
            log.info("Examples of %s that are away: %s. They stay learnt.", source, f"{count:,}")
        replaced = {x.path for x in copies}
        listed.decisions = [
            x for x in listed.decisions if x.path not in replaced or x.is_correction
        ]

        kept = [x for x in away if x not in copies] + self._of_no_source(photos)
        listed.established.update(self.confirmed, (x.label for x in [*kept, *copies] if not x.line))
        listed.remembered = {x.picture() for x in self.state.decisions if not x.line}
        listed.add([], (x.label for x in copies))
        for table in results:
            add_table(table, listed)
            del listed.shown[table.path]  # the archive has the examples that those lack
        listed.add(kept)
        decisions = gather_beside(
            listed,
            photos,
            tagged=settings.tagged,
            links=list(filter(None, dict.fromkeys([self.state.settings.links, settings.links]))),
            group=settings.group or (fitted and fitted.group) or None,
            categories=[*categories, *{x.label for x in copies}],
            dropped=self.dropped,
            reading=reading_of(settings, fitted),
            extractor=self.extractor,
        )
        if not copies:
            return Remembered(decisions, decisions.found + decisions.missing)
        originals = {x._replace(path=copy): x for x, copy in copies.items()}
        found = settle([*originals, *decisions.found])
        stored = [originals.get(x, x) for x in found] + decisions.missing
        return Remembered(replace(decisions, found=found), stored)

    def check_none_lost(self, remembered: Remembered) -> None:
        """Refuse to learn without a category whose examples have gone, as by a renamed folder."""
        counts = Counter(label_key(label) for _, label in remembered.decisions.to_learn())
        counts.update(2 * [label_key(name) for name, _ in parse_words(self.settings.words)])
        had = {x.label for x in self._of_sources()}.intersection(self.state.learnt.categories)
        if not self.fitted and (lost := sorted(x for x in had if counts[label_key(x)] < 2)):
            raise InputError(
                f"this run would forget {', '.join(lost)}, whose examples it cannot find. Put them "
                f"back; or, if it is dropped or renamed, say so once with `dropped={lost[:1]}`. "
                "Its corrections follow a renamed folder, and otherwise go with it"
            )

    def _sources(self) -> list[str]:
        """Return the folders and tables of examples, but for those that were read and are away."""
        read = {x.source for x in self.state.decisions}
        sources = self.settings.sources()
        return [x for x in sources if os.path.isfile(x) or has_visible_entries(x) or x not in read]

    def _of_sources(self) -> list[Decision]:
        """Return the remembered examples of the folders and tables that are still to be read."""
        sources = set(self.settings.sources())
        dropped = set(map(label_key, self.dropped))
        examples = (x for x in self.state.decisions if not x.is_correction)
        return [x for x in examples if x.source in sources and label_key(x.label) not in dropped]

    def _of_no_source(self, photos: FileListing) -> list[Decision]:
        """Return the corrections, the rows that a person added, and other photos' keywords."""
        keywords = {label_key(levels_of(keyword)[-1]) for keyword in self.settings.tagged}
        read = set(photos.paths) if keywords else set()
        table = str(self.state.path(DECISIONS))
        read_anew = [str(path) for path in [self.state.path(LABELS)] if path.exists()]
        dropped = set(map(label_key, self.dropped))

        def stays(decision: Decision) -> bool:
            if decision.medium is Medium.KEYWORD:
                return label_key(decision.label) in keywords and decision.path not in read
            is_added = decision.source == table and label_key(decision.label) not in dropped
            return is_added or (decision.is_correction and decision.source not in read_anew)

        return list(filter(stays, self.state.decisions))

    def _check_not_taught(self, listed: ExampleList, categories: list[str]) -> None:
        sources = {label_key(x.label): x.source for x in listed.decisions if not x.is_correction}
        sources |= dict.fromkeys(map(label_key, categories), "the model")
        for name in self.dropped:
            if source := sources.get(label_key(name)):
                raise UsageError(f"{source} still teaches {name}; take it out there first")
