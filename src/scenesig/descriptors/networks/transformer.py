"""One pre-norm transformer encoder (Dosovitskiy and others 2021), for DINOv2 and for SigLIP.

Weights and settings go by the names that the transformers library gives them.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from scenesig.descriptors.networks.graph import INPUT, Graph, Quantisation
from scenesig.descriptors.networks.weights import Tensors

Config = Mapping[str, Any]

_GELU_APPROXIMATIONS = {"gelu": "none", "gelu_pytorch_tanh": "tanh"}
_USUAL = {"layer_norm_eps": 1e-6, "num_attention_heads": 12, "num_hidden_layers": 12}
DINOV2_DEFAULTS = {"hidden_act": "gelu", **_USUAL}
_SIGLIP_DEFAULTS = {"hidden_act": "gelu_pytorch_tanh", **_USUAL}


class _Names(NamedTuple):
    """What a family of networks calls the parts of a layer."""

    layers: str
    norms: tuple[str, str]
    projections: tuple[str, ...]  # of the query, the key, the value and the output
    layer_scales: tuple[str, str] = ("", "")


_DINOV2 = _Names(
    "encoder.layer",
    ("norm1", "norm2"),
    (*(f"attention.attention.{x}" for x in ("query", "key", "value")), "attention.output.dense"),
    ("layer_scale1.lambda1", "layer_scale2.lambda1"),
)
_SIGLIP = _Names(
    "encoder.layers",
    ("layer_norm1", "layer_norm2"),
    tuple(f"self_attn.{x}_proj" for x in ("q", "k", "v", "out")),
)


def dinov2_graph(weights: Tensors, config: Config, size: int, quantisation: Quantisation) -> bytes:
    """From normalised (images, 3, size, size) pixels to the class token and then the patches'."""
    encoder = _Encoder(Graph(quantisation), weights, {**DINOV2_DEFAULTS, **config})
    graph = encoder.graph
    positions = weights["embeddings.position_embeddings"][0]
    patches, count = encoder.patches("embeddings.patch_embeddings.projection", positions[1:], size)
    first = np.zeros((1 + count, positions.shape[1]))
    first[0] = weights["embeddings.cls_token"] + positions[0]
    tokens = graph.apply("Add", graph.apply("Pad", patches, [0, 1, 0, 0, 0, 0]), first)
    tokens = encoder.norm(encoder.layers(tokens, _DINOV2), "layernorm")
    return graph.serialised(("images", 3, size, size), [tokens])


def siglip_image_graph(
    weights: Tensors, config: Config, size: int, quantisation: Quantisation
) -> bytes:
    """From normalised (images, 3, size, size) pixels to the attention-pooled token."""
    encoder = _Encoder(Graph(quantisation), weights, {**_SIGLIP_DEFAULTS, **config})
    graph = encoder.graph
    positions = weights["embeddings.position_embedding.weight"]
    tokens, _ = encoder.patches("embeddings.patch_embedding", positions, size)
    tokens = encoder.norm(encoder.layers(tokens, _SIGLIP), "post_layernorm")

    matrices, biases = (
        np.split(weights[f"head.attention.in_proj_{x}"], 3) for x in ("weight", "bias")
    )
    zeros = graph.apply("Mul", graph.apply("ReduceMean", tokens, [1]), np.zeros(1))  # one an image
    query = graph.apply("Add", zeros, weights["head.probe"] @ matrices[0].T + biases[0])
    keys, values = (graph.linear(tokens, matrices[at], biases[at]) for at in (1, 2))
    pooled = encoder.linear(encoder.attention(query, keys, values), "head.attention.out_proj")
    residual = encoder.mlp(encoder.norm(pooled, "head.layernorm"), "head.mlp")
    return graph.serialised(("images", 3, size, size), [graph.apply("Add", pooled, residual)])


def siglip_text_graph(weights: Tensors, config: Config) -> bytes:
    """From (texts, tokens, width) token embeddings to the same shape. The last is the text's."""
    encoder = _Encoder(Graph(), weights, {**_SIGLIP_DEFAULTS, **config})
    positions = weights["embeddings.position_embedding.weight"]
    tokens = encoder.layers(encoder.graph.apply("Add", INPUT, positions), _SIGLIP)
    projected = encoder.linear(encoder.norm(tokens, "final_layer_norm"), "head")
    return encoder.graph.serialised(("texts", *positions.shape), [projected])


@dataclass
class _Encoder:
    graph: Graph
    weights: Tensors
    config: Config

    def patches(self, name: str, positions: Any, size: int) -> tuple[str, int]:
        """Return the patch tokens and their number. The positions are resized to their grid."""
        apply = self.graph.apply
        kernel, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        width, _, _, patch = kernel.shape
        side = math.isqrt(len(positions))
        grid = [size // patch] * 2
        planes = positions.T.reshape(1, width, side, side)
        resized = apply("Resize", planes, "", "", grid, axes=[2, 3], mode="cubic")
        projected = apply("Conv", INPUT, kernel, bias, group=1, pads=[0] * 4, strides=[patch] * 2)
        flat = apply("Reshape", apply("Add", projected, resized), [-1, width, math.prod(grid)])
        return apply("Transpose", flat, perm=[0, 2, 1]), math.prod(grid)

    def layers(self, tokens: str, names: _Names) -> str:
        for number in range(self.config["num_hidden_layers"]):
            layer = f"{names.layers}.{number}."
            *inputs, output = (layer + name for name in names.projections)
            first_scale, second_scale = (layer + name for name in names.layer_scales)
            normed = self.norm(tokens, layer + names.norms[0])
            attended = self.attention(*(self.linear(normed, name) for name in inputs))
            tokens = self.graph.apply("Add", tokens, self.linear(attended, output, first_scale))
            normed = self.norm(tokens, layer + names.norms[1])
            tokens = self.graph.apply("Add", tokens, self.mlp(normed, layer + "mlp", second_scale))
        return tokens

    def attention(self, *query_key_value: str) -> str:
        heads = self.config["num_attention_heads"]
        return self.graph.apply("MultiHeadAttention", *query_key_value, num_heads=heads)

    def mlp(self, tokens: str, name: str, layer_scale: str = "") -> str:
        approximation = _GELU_APPROXIMATIONS[self.config["hidden_act"]]
        wide = self.graph.apply(
            "Gelu", self.linear(tokens, f"{name}.fc1"), approximate=approximation
        )
        return self.linear(wide, f"{name}.fc2", layer_scale)

    def linear(self, tokens: str, name: str, layer_scale: str = "") -> str:
        """Any LayerScale that follows is folded in."""
        weight = self.weights[f"{name}.weight"]
        gain = self.weights.get(layer_scale, np.ones(len(weight), np.float32))
        bias = self.weights.get(f"{name}.bias", np.zeros(len(weight)))
        return self.graph.linear(tokens, weight * gain[:, None], bias * gain)

    def norm(self, tokens: str, name: str) -> str:
        gain, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        epsilon = float(self.config["layer_norm_eps"])
        return self.graph.apply("LayerNormalization", tokens, gain, bias, epsilon=epsilon)
