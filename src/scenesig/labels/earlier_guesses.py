"""What an archive's last run made of each picture, so that its tags do not come and go."""

from collections.abc import Collection, Iterable

from scenesig.labels.identity import picture_part, pixel_digest
from scenesig.labels.names import EXAMPLE, USER
from scenesig.labels.overlay import Guess
from scenesig.labels.results import Row


class EarlierGuesses:
    """Rows, which are found again by their pixels, wherever the file now is.

    Parameters
    ----------
    rows, categories
        The last results, and the categories for which they are to steady the new ones.
    of_this_model
        Rows from when the present model was learnt. A teacher's answers among them stand.
    """

    def __init__(
        self, rows: Iterable[Row], categories: Collection[str], of_this_model: Iterable[Row]
    ) -> None:
        self._rows = _by_picture(rows)
        self._categories = categories
        self._of_this_model = _by_picture(of_this_model)

    def steadied(self, guess: Guess, threshold: float) -> Guess:
        """Return a new guess as it stands beside the earlier one."""
        image, verdict, title = guess
        if verdict is None or image.caveat:
            return guess
        picture = pixel_digest(image.fingerprint)
        answered = self._of_this_model.get(picture)
        if answered and answered.decided_by not in (USER, EXAMPLE, title):
            return Guess(image, answered.verdict(), answered.decided_by)
        if row := self._rows.get(picture):
            tags = row.tags()
            guessed = (x for x in self._categories if not row.revision_of(x))
            verdict = verdict.steadied({x: x in tags for x in guessed}, threshold)
        return Guess(image, verdict, title)


def _by_picture(rows: Iterable[Row]) -> dict[str, Row]:
    return {picture_part(row.content_id): row for row in rows if row.status != "skipped"}
