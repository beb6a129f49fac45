"""Categories and search in words: the whole path on a tiny network, and the real one briefly."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from scenesig import Extractor, ScenesigError
from scenesig.descriptors import Siglip
from scenesig.errors import MissingWeights
from scenesig.learning.gp_ucb import ask_in_rounds
from scenesig.search import collection
from scenesig.workflows import Collection, classify_by_words, words
from tests import tables
from tests.shared import SHARED, needs_shared
from tests.workflows.archive import draw, edit


@pytest.fixture
def folder(tmp_path):
    for category, count in {"sea": 40, "wood": 4, "town": 100}.items():
        for number in range(count):
            draw(tmp_path / f"photos/{category}{number}.jpg", category)
    return tmp_path / "photos"


def kind(path):
    return Path(path).stem.rstrip("0123456789")


def test_rounds_find_a_kind_of_one_in_five_hundred():
    rng = np.random.default_rng(0)
    kinds = rng.integers(500, size=10_000)
    centres = rng.normal(size=(500, 16))
    embeddings = centres[kinds] + 0.2 * rng.normal(size=(len(kinds), 16))
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
    truth = (embeddings @ centres[0] + 5 * (kinds == 0))[:, None]
    scores = np.full_like(truth, np.nan)
    ask_in_rounds(embeddings.astype("f4"), scores, truth.__getitem__, 300)
    assert np.isfinite(scores).sum() == 300
    assert np.isfinite(scores[kinds == 0]).all()


def test_the_fast_model_labels_what_the_teacher_did_not_see(tiny_siglip, folder, monkeypatch):
    monkeypatch.setattr(words, "_LEAST_SEEN", 60)
    with Extractor(jobs=0) as extractor:
        result = classify_by_words(folder, ["water=sea", "wood"], "colour", extractor=extractor)
    assert result.sent == sum(row.decided_by == "siglip" for row in result.rows) == 60
    assert {row.decided_by for row in result.rows} == {"siglip", "colour"}
    tags = [(kind(row.path), row.label) for row in result.rows if row.status == "ok"]
    assert set(tags) == {("sea", "water"), ("wood", "wood")}
    assert len(tags) >= 40


def test_only_a_persons_answers_outrank_the_teacher(tiny_siglip, folder, scenesig, tmp_path):
    command = "classify", folder, "--words", "sea", "--words", "wood", "--descriptor", "colour"
    scenesig(*command, "--out", "first.csv")
    edit(tmp_path / "first.csv", "sea0.jpg", label="")
    done = scenesig(*command, "--examples", "first.csv", "--save-model", "fast")
    rows = {Path(row["path"]).name: row for row in tables.parse(done.stdout)}
    corrected = rows.pop("sea0.jpg")
    assert (corrected["label"], corrected["decided_by"]) == ("", "user")
    assert {row["decided_by"] for row in rows.values()} == {"siglip"}

    done = scenesig("classify", folder, "--model", "fast", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert " torch\n" not in done.stderr
    tagged = [row for row in tables.parse(done.stdout) if row["status"] == "ok"]
    assert len(tagged) > 30
    assert all(kind(row["path"]) == row["label"] for row in tagged)


@pytest.mark.parametrize("others", [[], ["sea"]])
def test_a_phrase_that_matches_nothing_tags_nothing(others, tiny_siglip, folder, caplog):
    with Extractor(jobs=0) as extractor:
        result = classify_by_words(folder, ["zebra", *others], "colour", extractor=extractor)
    assert {row.label for row in result.rows} == {"", *others}
    assert "Nothing clearly matches the words for zebra" in caplog.text


def test_what_a_search_has_seen_stays_until_it_is_exact(tiny_siglip, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(collection, "SEARCH_BUDGET", 50)
    paths = sorted(map(str, folder.iterdir()))
    logits = Siglip().embed(["wood"]).logits(Siglip(bits=8).transform(paths))[:, 0]
    with Extractor(jobs=0, index=tmp_path / "index") as extractor:
        images = Collection(folder, "colour", extractor=extractor)
        for seen in (50, 100, 144, 144):
            matches = images.search_text("wood", 8)
            assert {kind(match.path) for match in matches[:4]} == {"wood"}
            assert extractor.index.summary().parts[Siglip(bits=8).spec()] == seen
    assert [match.path for match in matches] == [paths[row] for row in np.argsort(-logits)[:8]]


def test_a_search_uses_the_full_precision_features_of_an_index(tiny_siglip, folder, tmp_path):
    with Extractor(jobs=0, index=tmp_path / "index") as extractor:
        Collection(folder, "siglip", extractor=extractor)
        matches = Collection(folder, "colour", extractor=extractor).search_text("wood", 4)
        assert Siglip(bits=8).spec() not in extractor.index.summary().parts
    assert {kind(match.path) for match in matches} == {"wood"}


def test_a_graph_is_not_shared_with_a_folder_of_other_settings(tiny_siglip, folder, tmp_path):
    other = shutil.copytree(Siglip().find_weights(), tmp_path / "other")
    config = json.loads((other / "config.json").read_text())
    config["vision_config"]["num_hidden_layers"] = 0
    (other / "config.json").write_text(json.dumps(config))
    paths = [next(folder.iterdir())]
    assert abs(Siglip(str(other)).transform(paths) - Siglip().transform(paths)).max() > 1e-3


def test_a_damaged_tokenizer_is_named(tiny_siglip, tmp_path):
    other = shutil.copytree(Siglip().find_weights(), tmp_path / "other")
    (other / "tokenizer.json").write_text("{")
    with pytest.raises(ScenesigError, match=r"tokenizer\.json is damaged"):
        Siglip(str(other)).embed(["sea"])


def test_words_run_in_the_workers_without_pytorch(tiny_siglip, folder, scenesig):
    command = "classify", folder, "--words", "sea", "--descriptor", "colour", "--no-index"
    scenesig(*command)  # which builds the graphs
    done = scenesig(*command, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert " tokenizers\n" in done.stderr
    assert not any(f" {name}\n" in done.stderr for name in ("onnx", "torch", "transformers"))


def test_the_search_command_takes_words(tiny_siglip, folder, scenesig, tmp_path):
    options = "--in", folder, "--descriptor", "colour"
    assert "--text" in scenesig("search", "wood", *options, status=1).stderr
    done = scenesig("search", "--text", "wood", *options, "--top", "4", "--report", "found.html")
    assert [kind(row["path"]) for row in tables.parse(done.stdout)] == ["wood"] * 4
    assert "<h2>wood</h2>" in (tmp_path / "found.html").read_text()


@needs_shared
@pytest.mark.slow
def test_the_real_network_scores_scenes_as_transformers_does():
    transformers = pytest.importorskip("transformers", reason="needs transformers, as the oracle")
    import torch

    try:
        weights = Siglip().find_weights()
    except MissingWeights as error:
        pytest.skip(str(error))
    names = ["coast", "forest", "street"]
    paths = [min((SHARED / "data/scene8" / name).iterdir()) for name in names]
    phrases = [f"a {name}" for name in names]
    logits = Siglip().embed(phrases).logits(Siglip().transform(paths))
    assert logits.argmax(axis=1).tolist() == [0, 1, 2]

    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_file=str(weights / "tokenizer.json"), pad_token="</s>"
    )
    ids = tokenizer([f"a photo of {x}." for x in phrases], padding="max_length", max_length=64)
    pixels = np.stack([Image.open(path).resize((224, 224)) for path in paths]) / 127.5 - 1
    with torch.no_grad():
        expected = transformers.AutoModel.from_pretrained(weights)(
            torch.tensor(ids["input_ids"]), torch.tensor(pixels).float().permute(0, 3, 1, 2)
        )
    np.testing.assert_allclose(logits, expected.logits_per_image, atol=0.02)

    exact, quick = (Siglip(bits=bits).transform(paths) for bits in (32, 8))
    np.testing.assert_allclose(exact, expected.image_embeds, atol=1e-3)
    assert np.vecdot(exact, quick).mean() > 0.98
