import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from scenesig import Extractor, SceneClassifier, ScenesigError
from scenesig.search.embedding import nearest
from scenesig.workflows import Collection
from tests import tables


@given(st.integers(0, 99), st.integers(1, 300), st.integers(1, 400))
def test_nearest_equals_brute_force_with_ties_in_order(seed, size, count):
    rng = np.random.default_rng(seed)
    vectors = (rng.integers(-1, 2, (size, 4)) / 2 + rng.choice([0, 1e-7], (size, 4))).astype("f4")
    distances = np.sqrt(((vectors.astype(float) - vectors[0]) ** 2).sum(axis=1))
    expected = sorted(range(size), key=lambda row: distances[row])[:count]
    rows, found = nearest(vectors, vectors[0], count)
    assert rows.tolist() == expected
    np.testing.assert_allclose(found, distances[expected])


def test_finds_the_picture_itself_then_its_kind(examples, photos):
    query = examples / "closed/closed-03.jpg"
    with Collection([examples, photos], "scene") as collection:
        matches = collection.search(query, 8)
        assert (matches[0].path, matches[0].distance) == (str(query), pytest.approx(0, abs=1e-6))
        assert all("closed-" in match.path for match in matches)
        assert [match.rank for match in matches] == list(range(1, 9))
        mirrored = collection.search(np.asarray(Image.open(query))[:, ::-1], 8)
        assert [match.path for match in mirrored] == [match.path for match in matches]
        assert len(collection.search(query, 999)) == 60


def test_the_state_of_the_index_never_changes_the_results(photos, examples, tmp_path, monkeypatch):
    monkeypatch.setattr("scenesig.search.vectors.SAMPLE_SIZE", 12)
    folder = shutil.copytree(photos, tmp_path / "library")
    query = examples / "city/city-00.jpg"
    (folder / "broken.jpg").write_bytes(b"\xff\xd8\xff")

    def results(index):
        with Extractor(1, index=index) as extractor:
            found = Collection(folder, extractor=extractor).search(query, 99)
        assert len(extractor.statistics.skipped) == 1
        return found

    assert results(tmp_path / "index") == results(tmp_path / "index") == results(None)
    shutil.copytree(examples / "open", folder / "more")
    shutil.copy(folder / "city-10.jpg", folder / "copy.jpg")
    (folder / "open-10.jpg").unlink()
    assert results(tmp_path / "index") == results(None)
    assert len(results(None)) == 30


def test_a_model_keeps_a_search_to_one_category(examples, photos, model_file):
    query = photos / "city-10.jpg"
    with (
        Collection(examples, "scene") as plain,
        Collection(examples, model=SceneClassifier.load(model_file)) as kept,
    ):
        ranking = [match.path for match in plain.search(query, 40)]
        assert [x.path for x in kept.search(query, 15)] == [x for x in ranking if "/city/" in x]
        named = kept.search(query, 3, category="Open")
        assert [x.path for x in named] == [x for x in ranking if "/open/" in x][:3]
        with pytest.raises(ScenesigError, match="it has city, closed, indoor, open"):
            kept.search(query, category="desert")


def test_a_collection_of_one_picture_answers(photos):
    with Collection(photos / "city-10.jpg") as collection:
        assert [match.rank for match in collection.search(photos / "open-10.jpg")] == [1]


def test_the_command_reports_the_top_matches_of_each_query(
    scenesig, examples, photos, model_file, tmp_path
):
    queries = photos / "open-10.jpg", photos / "city-10.jpg"
    options = "--top", "3", "--model", model_file, "--report", "matches.html"
    rows = tables.parse(scenesig("search", *queries, "--in", examples, *options).stdout)
    assert list(rows[0]) == ["query", "rank", "path", "distance"]
    assert [row["path"].split("/")[-2] for row in rows] == ["open"] * 3 + ["city"] * 3
    assert (tmp_path / "matches.html").read_text().count("data:image/jpeg") == 8
