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
from scenesig.descriptors.encoder import Weights, normalised
from scenesig.descriptors.networks.graph import Quantisation
from scenesig.descriptors.networks.network import Network
from scenesig.descriptors.networks.transformer import siglip_image_graph, siglip_text_graph
from scenesig.descriptors.networks.weights import (
    CONFIG_FILE,
    WEIGHTS_FILE,
    Release,
    read_tensors,
    values_digest,
)
from scenesig.descriptors.vision_transformer import VisionTransformer
from scenesig.errors import InputError
from scenesig.files.text import readable
from scenesig.learning.blocks import Block
from scenesig.transforms.arrays import Array, array_namespace

_TOKENIZER_FILE = "tokenizer.json"
RELEASE = Release(
    name="google/siglip-base-patch16-224",
    revision="7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    digests={
        CONFIG_FILE: "cd85b3d28829722820bcb89a2cfbb4160e55fd359249a3044da724166a8d9688",
        _TOKENIZER_FILE: "c6e405cb7c670d56636a9402c81023a55bc6c3c53d89cf02b92f5c5005bfe920",
        WEIGHTS_FILE: "6f80c389f17792446e6af6f65ed6767c18a49cc639e65f99ca5b237a738de38d",
    },
    variable="SCENESIG_SIGLIP",
)

_USUAL_WIDTH = 768
_FILES = f"{CONFIG_FILE}, {_TOKENIZER_FILE} and {WEIGHTS_FILE}"
_HALF = 0.5, 0.5, 0.5  # both the mean and the deviation of its pixels
_TOKENS, _PADDING = 64, 1  # it was trained on texts of exactly this length


class Phrases(NamedTuple):
    """Text embeddings, scaled by SigLIP's temperature, and its logit bias."""

    vectors: Floats
    bias: float

    def logits(self, features: Floats) -> Floats:
        """Return (images, phrases): the network's own log odds that a phrase is a caption."""
        return features @ self.vectors.T + np.float32(self.bias)


@dataclass(eq=False)
class Siglip(VisionTransformer):
    """The embedding of the whole frame, of length 1: 768 values.

    Parameters
    ----------
    model
        A folder with its three files. By default it is ``SCENESIG_SIGLIP``, or else
        ``google/siglip-base-patch16-224`` is fetched on first use.
    weights, hidden
        The identity and the width that the network must have.
    size
        The side to which the picture is resized, a multiple of 16.
    bits
        32; or 8, which is quicker and gives nearly the same values.
    """

    name = "siglip"
    variable = RELEASE.variable
    patch = 16
    in_8_bits = Quantisation.PER_TOKEN

    def blocks(self) -> list[Block]:
        return [Block([f"siglip_{at}" for at in range(self._hidden())], one_unit=True)]

    def compute(self, batch: Array) -> Array:
        (pooled,) = self._network()(normalised(batch, _HALF, _HALF))
        return (pooled / array_namespace(batch).linalg.vector_norm(pooled, axis=2, keepdims=True))[
            :, 0
        ]

    def embed(self, phrases: Sequence[str]) -> Phrases:
        """Take each phrase as the end of the caption "a photo of ..."."""
        from tokenizers import Tokenizer

        folder = self._found().path
        try:
            tokenizer = Tokenizer.from_file(str(folder / _TOKENIZER_FILE))
        except Exception as error:  # it has no class of its own
            raise InputError(f"{folder / _TOKENIZER_FILE} is damaged ({error})") from error
        tokenizer.enable_truncation(_TOKENS)
        tokenizer.enable_padding(length=_TOKENS, pad_id=_PADDING)
        ids = [tokenizer.encode(f"a photo of {readable(phrase)}.").ids for phrase in phrases]
        file = folder / WEIGHTS_FILE
        vocabulary = read_tensors(file, "text_model.embeddings.token_embedding.")["weight"]
        network = self._network_of(
            "siglip-text",
            "text_model.",
            lambda x, config: siglip_text_graph(x, config["text_config"]),
        )
        vectors = network(vocabulary[ids])[0][:, -1]
        logit = read_tensors(file, "logit_")
        vectors *= np.exp(logit["scale"]) / np.linalg.norm(vectors, axis=1, keepdims=True)
        return Phrases(vectors, logit["bias"].item())

    def _network(self) -> Network:
        size, quantisation = self.size, self._quantisation()
        return self._network_of(
            f"siglip-{size}-{self.bits}",
            "vision_model.",
            lambda x, config: siglip_image_graph(x, config["vision_config"], size, quantisation),
        )

    def _look_up(self) -> Weights:
        return _find(os.fspath(self.model) or os.environ.get(self.variable, ""))


def is_at_hand() -> bool:
    """Tell whether it can be used without a download."""
    return bool(os.environ.get(RELEASE.variable)) or RELEASE.is_cached()


@cache
def _find(name: str) -> Weights:
    if not name:
        return Weights(RELEASE.folder(), RELEASE.identity, _USUAL_WIDTH)
    folder = Path(name).expanduser()
    try:
        config = json.loads((folder / CONFIG_FILE).read_bytes())
        if config["model_type"] != "siglip" or not (folder / _TOKENIZER_FILE).is_file():
            raise ValueError("it holds something else")
        hidden = int(config["vision_config"].get("hidden_size", _USUAL_WIDTH))
        return Weights(folder, values_digest(folder / WEIGHTS_FILE)[:16], hidden)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{name} is not a SigLIP folder with {_FILES} ({error})") from error
