"""The image encoder of CLIP ViT-B/32, Immich's default, as a peer. Its weights are random."""

import io
import warnings


def clip_graph() -> bytes:
    """Return it as PyTorch exports it from transformers, for an (images, 3, 224, 224) `input`."""
    import torch
    from transformers import CLIPVisionConfig, CLIPVisionModelWithProjection

    config = CLIPVisionConfig(attn_implementation="eager")  # its defaults are those of ViT-B/32
    network = CLIPVisionModelWithProjection(config).eval()
    graph = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network,
            torch.rand(2, 3, 224, 224),
            graph,
            input_names=["input"],
            dynamic_axes={"input": {0: "images"}},
            dynamo=False,
        )
    return graph.getvalue()
