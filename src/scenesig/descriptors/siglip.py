"""Features of SigLIP (Zhai and others 2023), a joint embedding of images and text."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scenesig.arrays import Floats
from scenesig.descriptors.large_networks import (
    CONFIG_FILE,
    LargeNetwork,
    Weights,
    in_parts,
    load_network,
)
from scenesig.descriptors.weights import WEIGHTS_FILE, Release, values_digest
from scenesig.errors import InputError, MissingWeights, import_extra, require_extra
from scenesig.files.text import readable
from scenesig.learning.blocks import Block
from scenesig.transforms.arrays import Array
from scenesig.transforms.devices import full_precision

RELEASE = Release(
    name="google/siglip-base-patch16-224",
    revision="7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    digest="6f80c389f17792446e6af6f65ed6767c18a49cc639e65f99ca5b237a738de38d",
    megabytes=813,
)
FOLDER_VARIABLE = "SCENESIG_SIGLIP"

_USUAL_WIDTH = 768
_TOKENIZER_FILE = "tokenizer.json"
_FILES = f"{CONFIG_FILE}, {_TOKENIZER_FILE} and {WEIGHTS_FILE}"
_TOKENS, _PADDING = 64, 1  # it was trained on texts of exactly this length


class Phrases(NamedTuple):
    """Text embeddings, scaled by SigLIP's temperature, and its logit bias."""

    vectors: Floats
    bias: float

    def logits(self, features: Floats) -> Floats:
        """Return (images, phrases): the network's own log odds that a phrase is a caption."""
        return features @ self.vectors.T + np.float32(self.bias)


@dataclass(eq=False)
class Siglip(LargeNetwork):
    """The embedding of the whole frame at 224 x 224, of length 1: 768 values.

    Parameters
    ----------
    model
        A folder with its three files. By default it is ``SCENESIG_SIGLIP``, or else
        ``google/siglip-base-patch16-224`` is fetched on first use.
    weights, hidden
        The identity and the width that the network must have.
    """

    name = "siglip"

    def blocks(self) -> list[Block]:
        self.require("hidden", [None, *range(1, 4097)])
        width = self.hidden or self._found().hidden
        return [Block([f"siglip_{at}" for at in range(width)], one_unit=True)]

    def compute(self, batch: Array) -> Array:
        torch = import_extra("torch", "deep", self.name)
        pixels = torch.as_tensor(batch)
        network = load_network("SiglipModel", self.find_weights(), pixels.device).vision_model
        with torch.inference_mode(), full_precision(pixels):
            parts = (part.permute(0, 3, 1, 2) / 127.5 - 1 for part in in_parts(pixels))
            features = torch.cat([network(part).pooler_output for part in parts])
            return features / features.norm(dim=1, keepdim=True)

    def embed(self, phrases: Sequence[str]) -> Phrases:
        """Take each phrase as the end of the caption "a photo of ..."."""
        torch = import_extra("torch", "deep", self.name)
        folder = self.find_weights()
        tokenizer = import_extra("tokenizers", "deep", self.name).Tokenizer.from_file(
            str(folder / _TOKENIZER_FILE)
        )
        tokenizer.enable_truncation(_TOKENS)
        tokenizer.enable_padding(length=_TOKENS, pad_id=_PADDING)
        captions = [f"a photo of {readable(phrase)}." for phrase in phrases]
        ids = torch.tensor([tokenizer.encode(caption).ids for caption in captions])
        network = load_network("SiglipModel", folder, torch.device("cpu"))
        with torch.inference_mode():
            vectors = network.text_model(ids).pooler_output
            vectors *= network.logit_scale.exp() / vectors.norm(dim=1, keepdim=True)
            return Phrases(vectors.numpy(), float(network.logit_bias))

    def _found(self) -> Weights:
        found = _find(os.fspath(self.model) or os.environ.get(FOLDER_VARIABLE, ""))
        if self.weights not in ("", found.identity) or self.hidden not in (None, found.hidden):
            raise InputError(
                f"the weights in {found.folder} are {found.identity}, but {self.weights} are "
                f"needed; set {FOLDER_VARIABLE} to the folder that the model was trained with"
            )
        return found


@cache
def _find(name: str) -> Weights:
    require_extra(["torch", "transformers"], "deep", "siglip")
    if not name:
        try:
            folder = RELEASE.folder(CONFIG_FILE, _TOKENIZER_FILE)
        except MissingWeights as error:
            way_out = f"copy its {_FILES} into a folder and set {FOLDER_VARIABLE} to that"
            raise MissingWeights(f"{error}; check the network, or {way_out}") from error
        return Weights(folder, RELEASE.digest[:16], _USUAL_WIDTH)
    folder = Path(name).expanduser()
    try:
        config = json.loads((folder / CONFIG_FILE).read_bytes())
        if config["model_type"] != "siglip" or not (folder / _TOKENIZER_FILE).is_file():
            raise ValueError("it holds something else")
        hidden = int(config["vision_config"].get("hidden_size", _USUAL_WIDTH))
        return Weights(folder, values_digest(folder / WEIGHTS_FILE)[:16], hidden)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{name} is not a SigLIP folder with {_FILES} ({error})") from error
