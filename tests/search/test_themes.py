"""A collection's themes, with no examples."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from scenesig import Extractor
from scenesig.learning.components import unit_length
from scenesig.search import theme_names
from scenesig.search.themes import find_clusters
from scenesig.workflows import themes
from tests import tables
from tests.workflows.archive import COLOURS, make_archive


def kind(path):
    return Path(path).stem.rstrip("0123456789")


def test_the_tightest_come_first_with_their_most_typical_rows():
    rng = np.random.default_rng(0)
    centres = np.eye(16)[np.arange(300) // 100]
    vectors = unit_length(
        centres + rng.normal(size=(300, 16)) * np.repeat([0.15, 0.05, 0.1], 100)[:, None]
    )
    clusters = find_clusters(vectors.astype("f4"), 3)
    assert [set(x.rows // 100) for x in clusters] == [{1}, {2}, {0}]
    cosines = np.vecdot(vectors, centres)[clusters[2].rows]
    assert cosines[:10].min() > cosines[-10:].max()


def test_copies_of_one_picture_are_one_theme():
    (cluster,) = find_clusters(np.ones((100, 4), "f4") / 2)
    assert len(cluster.rows) == 100


def test_the_command_lists_every_photo_once(scenesig, tmp_path, page):
    make_archive(tmp_path, 30)
    command = "themes photos --descriptor colour --no-names --most 3"
    scenesig(*command.split(), "--out", "themes.csv", "--report", "themes.html")
    rows = tables.read(tmp_path / "themes.csv")
    assert list(Counter((row["theme"], kind(row["path"])) for row in rows).values()) == [30] * 3
    page.goto((tmp_path / "themes.html").as_uri())
    assert page.locator("h2 small").all_inner_texts() == ["30 photos"] * 3


@pytest.mark.parametrize("is_at_hand", [True, False])
def test_names_are_suggested_only_if_siglip_is_at_hand(
    is_at_hand, tiny_siglip, tmp_path, monkeypatch
):
    make_archive(tmp_path, 30)
    monkeypatch.setattr(theme_names, "_NAMES", "zebra, sea, wood, town")
    monkeypatch.setattr(theme_names, "is_at_hand", lambda: is_at_hand)
    with Extractor(jobs=0) as extractor:
        found = themes(tmp_path / "photos", "colour", most=3, extractor=extractor)
    assert {kind(x.paths[0]): x.name for x in found} == {x: x * is_at_hand for x in COLOURS}
