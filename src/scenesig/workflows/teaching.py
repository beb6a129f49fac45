"""All that says how a run is taught, as plain values."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from scenesig.descriptors import Descriptor
from scenesig.errors import UsageError
from scenesig.files.paths import Paths, StrPath, path_list
from scenesig.learning.head import check_learner


@dataclass(frozen=True, kw_only=True)
class Teaching:
    """How `classify` is to get its model. These are the teaching options of the command.

    Attributes
    ----------
    examples, tagged, links, group, confirmed, encoding
        Where a person's decisions are; see `gather_decisions`.
    words
        Categories in words; see `classify_by_words`.
    model
        A model file, in place of learning. A person's labels then outrank it, but teach it nothing.
    descriptor, classifier, dropped
        See `train`.
    refine, budget
        A costly descriptor, and the share of the images that it may be sent; see `refine`.
    """

    examples: Paths = ()
    tagged: Sequence[str] = ()
    words: Sequence[str] = ()
    model: StrPath | None = None
    links: StrPath | None = None
    group: str | None = None
    descriptor: str | Descriptor | None = None
    classifier: str | None = None
    refine: str | Descriptor | None = None
    budget: float | None = None
    dropped: Collection[str] = ()
    confirmed: Collection[str] = ()
    encoding: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "examples", path_list(self.examples))
        if self.words and (self.model or self.refine):
            raise UsageError("`words=` teaches a new model, so it takes no `model=` or `refine=`")
        if not (self.examples or self.tagged or self.words or self.model):
            raise _nothing_taught()
        if self.model and (self.descriptor or self.classifier or self.refine):
            raise UsageError(
                "`descriptor=`, `classifier=` and `refine=` need `examples=`, not `model=`"
            )
        if self.budget is not None and not self.refine:
            raise UsageError("`budget=` goes with `refine=`")
        check_learner(self.classifier or "default")


def _nothing_taught() -> UsageError:
    """Return the error that names every way to start."""
    return UsageError("nothing says which tags to give; start in one of these ways:").with_details(
        [
            "`examples='FOLDER'`, with a folder of about twenty photos for each category",
            "`words=['beach']`, with a category in words, as often as you like",
            "`tagged=['KEYWORD']`, to learn from the keywords that your photos have",
            "`examples='TABLE.csv'`, with the labels that you gave on the page of scenesig label",
            "`model='FILE'`, with a model from scenesig train",
        ]
    )
