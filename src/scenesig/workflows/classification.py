"""A label, or the features, for every image of a collection."""

from collections.abc import Iterator

from scenesig.arrays import Floats
from scenesig.collection import Extractor
from scenesig.collection.extraction import describe_files, find_files
from scenesig.collection.extractor import extractor_or_new
from scenesig.descriptors import Descriptor, as_descriptor
from scenesig.descriptors.batch import Batch, ImageInfo
from scenesig.descriptors.spec import DEFAULT
from scenesig.images.options import AS_STORED, Reading
from scenesig.images.walk import FileListing
from scenesig.labels.decisions import Decisions
from scenesig.labels.identity import content_id
from scenesig.labels.results import Row
from scenesig.learning.verdicts import Scope, Verdict
from scenesig.model.classifier import SceneClassifier
from scenesig.model.sample import warn_of_limits
from scenesig.model.training import Training, classifier_of, decisions_of
from scenesig.paths import Paths
from scenesig.workflows.survey import Survey


def classify(
    paths: Paths | FileListing,
    model: Training | SceneClassifier,
    *,
    decisions: Decisions | None = None,
    exhaustive: bool = False,
    min_confidence: float | None = None,
    reading: Reading | None = None,
    extractor: Extractor | None = None,
) -> Iterator[Row]:
    """Yield a row for each image under `paths`, in a stable order and in bounded memory.

    Then come `skipped` rows for any corrections of other photos, so that a table keeps them all.

    Parameters
    ----------
    paths
        Files, or folders to search.
    model
        A fitted classifier, or the result of `train`, whose examples keep their labels.
    decisions
        From `gather_decisions`; labels that outrank the model's, in place of those.
    exhaustive
        Every image is in a category. Otherwise a model that has seen no collection first learns
        from a sample of this one what is in none.
    min_confidence
        Rows below this are unsure; by default, the model's own threshold.
    reading
        Bands and range, if not those of the model.
    extractor
        Where and how to describe the files.

    Examples
    --------
    >>> from scenesig.workflows import classify, train
    >>> (row,) = classify("photos/open-10.jpg", train("examples", "scene"), exhaustive=True)
    >>> row.label, row.status
    ('open', 'ok')
    """
    with extractor_or_new(extractor) as extractor:
        files = find_files(paths, extractor)
        classifier = classifier_of(model)
        survey = Survey.of(files, classifier, extractor, exhaustive=exhaustive, reading=reading)
        yield from rows_of(survey, decisions or decisions_of(model), extractor, min_confidence)


def learn_collection(
    paths: Paths | FileListing,
    model: Training | SceneClassifier,
    *,
    reading: Reading | None = None,
    extractor: Extractor | None = None,
) -> SceneClassifier:
    """Return the model as `classify` would use it on these images, to be saved or used again.

    Once it has seen enough of them, an image's row no longer depends on the rest of a run.
    """
    with extractor_or_new(extractor) as extractor:
        files = find_files(paths, extractor)
        classifier = classifier_of(model)
        survey = Survey.of(files, classifier, extractor, exhaustive=False, reading=reading)
    warn_of_limits(survey.classifier.head_, classifier.measurement_.title)
    return survey.classifier


def rows_of(
    survey: Survey, decisions: Decisions, extractor: Extractor, min_confidence: float | None = None
) -> Iterator[Row]:
    """Yield the rows of a surveyed collection, in which a person's label outranks the model's."""
    head = survey.classifier.head_
    title = survey.classifier.measurement_.title
    if survey.scope is Scope.COLLECTION:
        warn_of_limits(head, title)
    guesses = (guessed_row(*pair, title) for pair in survey.judged(extractor, min_confidence))
    yield from survey.with_decisions(guesses, decisions)


def extract(
    paths: Paths | FileListing,
    descriptor: str | Descriptor = DEFAULT,
    *,
    reading: Reading = AS_STORED,
    extractor: Extractor | None = None,
) -> Iterator[tuple[str, Floats]]:
    """Yield the path and the features of each image that can be read.

    Examples
    --------
    >>> from scenesig.workflows import extract
    >>> features = dict(extract("photos", "colour"))
    >>> len(features), next(iter(features.values())).shape
    (20, (91,))
    """
    descriptor = as_descriptor(descriptor)
    with extractor_or_new(extractor) as extractor:
        batches = describe_files(find_files(paths, extractor), descriptor, reading, extractor)
        for batch in map(Batch.readable, batches):
            yield from zip((image.key for image in batch.images), batch.features, strict=True)


def guessed_row(image: ImageInfo, verdict: Verdict | None, title: str) -> Row:
    """Return the model's own row for one image."""
    if verdict is None:
        return Row(image.key, "", "", None, "skipped", "", str(image.problem))
    predicted, status = str(verdict.label), verdict.status
    label = "" if status == "none" else predicted
    identity = content_id(image.digest, image.fingerprint)
    cells = image.key, label, predicted, verdict.confidence, status, title, verdict.doubt
    return Row(*cells, content_id=identity, label_was=label)
