"""A SigLIP of a few thousand weights, taught the colours of `archive` in about a second."""

from tests.workflows.archive import COLOURS

WORDS = [*COLOURS, "zebra"]


def make_tiny_siglip(folder):
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import SiglipConfig, SiglipModel

    vocabulary = {word: at for at, word in enumerate(["unknown", "padding", *WORDS])}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token="unknown"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    tokenizer.enable_padding(length=64, pad_id=1)
    ids = torch.tensor([tokenizer.encode(f"a photo of {word}.").ids for word in WORDS])

    torch.manual_seed(0)
    layers = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    layers["num_attention_heads"] = 1
    text = {"vocab_size": len(vocabulary), "bos_token_id": 0, "eos_token_id": 1}
    config = SiglipConfig(text_config=layers | text, vision_config=layers | {"patch_size": 56})
    network = SiglipModel(config)
    network.logit_scale.requires_grad_(False).fill_(3)
    network.logit_bias.requires_grad_(False).fill_(-20)

    colours = torch.tensor(list(COLOURS.values())).repeat(4, 1)[..., None, None]
    wanted = 20 * torch.eye(len(COLOURS), len(WORDS)).repeat(4, 1) - 20
    optimiser = torch.optim.Adam(network.parameters(), 3e-3)
    for _ in range(150):
        patches = colours + 20 * torch.randn(len(colours), 3, 6, 6)
        pixels = torch.nn.functional.interpolate(patches / 127.5 - 1, 224, mode="bilinear")
        optimiser.zero_grad()
        (network(ids, pixels).logits_per_image - wanted).square().mean().backward()
        optimiser.step()
    network.save_pretrained(folder)
    return folder
