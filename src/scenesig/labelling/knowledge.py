"""All that a person has said, on the page and before it, as it stands at one moment."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from scenesig.archive.learnt import decisions_digest
from scenesig.files.paths import real_path_finder
from scenesig.labelling.journal import FORMER
from scenesig.labelling.store import LabelStore
from scenesig.labels.decisions import Decision, Decisions, Medium, settle
from scenesig.labels.names import label_key
from scenesig.learning.head import is_none


class Knowledge:
    """It leaves out the answers for photos that are gone.

    Attributes
    ----------
    answers
        For each tag, yes or no by real path, the earliest first.
    closed
        The files that have no other tags.
    gone
        The answered files that are no longer there.
    own
        The keys of the tags that only the page teaches, but for corrections.
    """

    def __init__(self, store: LabelStore, earlier: Sequence[Decision], tags: Iterable[str]) -> None:
        self.store = store
        self.entries, self.notes = store.current()
        said = [
            decision
            for path, x in self.entries.items()
            for decision in Decision(
                path, "", Medium.TABLE, x.content_id, source=str(store.path), teaches=x.teaches
            ).saying(x.answers)
        ]
        others = [*tags, *(x.label for x in earlier if x.is_yes and not x.is_correction)]
        # The commonest spelling stands, so that one cell of the table does not rename a tag.
        names = [name for name, _ in Counter(x.label for x in said).most_common()]
        spellings = {label_key(x): x for x in reversed([*others, *names])}
        # The corrections of a renamed tag follow it when the archive is next written.
        former = {label_key(x) for kind, x, _ in self.notes if kind == FORMER} - spellings.keys()
        earlier = [x for x in earlier if label_key(x.label) not in former]
        standing = settle(
            x._replace(label=spellings.get(label_key(x.label), x.label)) for x in [*earlier, *said]
        )
        self.digest = decisions_digest(standing)
        self.decisions = Decisions([x for x in standing if os.path.isfile(x.path)])
        self.gone = {path for path in self.entries if not os.path.isfile(path)}
        self.own = spellings.keys() - map(label_key, others)

        real_path = real_path_finder()
        answers = defaultdict[str, dict[str, bool]](
            dict, {spellings[label_key(x)]: {} for x in tags}
        )
        self.closed = set[str]()
        self.unlearnt = {real_path(x.path) for x in self.decisions.found if not x.teaches}
        order = {(x.path, label_key(x.label)): at for at, x in enumerate(said)}
        for x in sorted(
            self.decisions.found, key=lambda x: order.get((x.path, label_key(x.label)), -1)
        ):
            if is_none(x.label):
                self.closed.add(real_path(x.path))
            else:
                answers[x.label][real_path(x.path)] = x.is_yes
        taught = (x for x, own in answers.items() if any(own.values()) or not own)
        self.answers = {tag: answers[tag] for tag in sorted(taught, key=str.casefold)}

    def noted(self, kind: str, tag: str) -> set[str]:
        """Return the files that have a note of this kind for a tag."""
        return {path for other, name, path in self.notes if (other, name) == (kind, tag)}

    def former_tags(self) -> set[str]:
        """Return those that were renamed or deleted on the page."""
        keys = set(map(label_key, self.answers))
        return {x for kind, x, _ in self.notes if kind == FORMER and label_key(x) not in keys}
