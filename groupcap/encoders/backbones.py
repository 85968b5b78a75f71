"""The encoders' networks in PyTorch, from uint8 pixels to features. They are for GPUs."""

from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import normalize

from groupcap.encoders.encoder import Encoder


class Normalise(nn.Module):
    """(batch, side, side, 3) uint8 to (batch, 3, side, side) float, laid out channels-last."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.register_buffer("mean", 255 * torch.tensor(encoder.mean).view(1, 3, 1, 1))
        self.register_buffer("deviation", 255 * torch.tensor(encoder.deviation).view(1, 3, 1, 1))

    def forward(self, pixels: Tensor) -> Tensor:
        return (pixels.permute(0, 3, 1, 2).to(self.mean.dtype) - self.mean) / self.deviation


def build_backbone(encoder: Encoder, weights: Path | None) -> nn.Sequential:
    """Without `weights` the parameters are random, which is enough to check and time an engine."""
    net = _BUILDERS[encoder.name](encoder, weights)
    return nn.Sequential(Normalise(encoder), net).eval().requires_grad_(False)


def _resnet50(encoder: Encoder, weights: Path | None) -> nn.Module:
    from timm.models.resnet import resnet50

    net = resnet50()
    if weights:
        net.load_state_dict(load_file(weights))
    net.reset_classifier(0)
    return net


def _siglip(encoder: Encoder, weights: Path | None) -> nn.Module:
    from transformers import SiglipVisionConfig, SiglipVisionModel

    net = SiglipVisionModel(SiglipVisionConfig())  # the defaults are the base model's
    if weights:
        _load_tower(net, weights, "vision_model.")
    if encoder.merges:
        return nn.Sequential(net.embeddings, MergingTrunk(net, encoder.merges))
    layers = map(_Unmasked, net.encoder.layers)
    return nn.Sequential(net.embeddings, *layers, net.post_layernorm, net.head)


class _Unmasked(nn.Module):
    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, patches: Tensor) -> Tensor:
        return self.layer(patches, attention_mask=None)


def _load_tower(net: nn.Module, weights: Path, prefix: str) -> None:
    """Load one half of a file that holds both."""
    with safe_open(weights, "pt") as file:
        names = [name for name in file.keys() if name.startswith(prefix)]  # noqa: SIM118 (no dict)
        net.load_state_dict({name.removeprefix(prefix): file.get_tensor(name) for name in names})


_BUILDERS = {"resnet50": _resnet50, "siglip": _siglip}


# ---- SigLIP's trunk with token merging, in PyTorch and for batches. See `graphs/transformer.py`.


class MergingTrunk(nn.Module):
    """Tokens are (batch, tokens, width), and `patches` (batch, tokens, 1)."""

    def __init__(self, tower: Any, merges: int) -> None:
        super().__init__()
        self.layers, self.norm, self.head = tower.encoder.layers, tower.post_layernorm, tower.head
        self.merges = merges

    def forward(self, tokens: Tensor) -> Tensor:
        patches = torch.ones_like(tokens[..., :1])
        for layer in self.layers:
            change, keys, importance = _attend(layer.self_attn, layer.layer_norm1(tokens), patches)
            count = min(self.merges, tokens.size(1) // 3)
            tokens, patches = _merged(tokens + change, patches, keys, importance, count)
            tokens = tokens + layer.mlp(layer.layer_norm2(tokens))
        head, tokens = self.head, self.norm(tokens)
        probes, bias = head.probe.expand(len(tokens), -1, -1), patches[..., 0].log()
        pooled = head.attention(probes, tokens, tokens, key_padding_mask=bias)[0][:, 0]
        return pooled + head.mlp(head.layernorm(pooled))


def _attend(attention: Any, tokens: Tensor, patches: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """What attention adds to each token, and each one's key and importance."""
    queries, keys, values = (
        project(tokens).unflatten(-1, (attention.num_heads, -1)).transpose(1, 2)
        for project in (attention.q_proj, attention.k_proj, attention.v_proj)
    )
    shares = (attention.scale * queries @ keys.mT + patches.log().mT[:, None]).softmax(-1)
    seen = (shares @ values).transpose(1, 2).flatten(2)
    importance = (shares.sum(2).float() * values.float().norm(dim=-1)).sum(1)
    return attention.out_proj(seen), keys.transpose(1, 2).flatten(2), importance


def _merged(
    tokens: Tensor, patches: Tensor, keys: Tensor, importance: Tensor, count: int
) -> tuple[Tensor, Tensor]:
    """In float32, since the sums could overflow float16."""
    keys, vectors, sizes = normalize(keys.float(), dim=-1), tokens.float(), patches.float()
    likeness, partners = (keys[:, ::2] @ keys[:, 1::2].mT).max(-1)
    cheapest = ((1 - likeness) * importance[:, ::2]).argsort(stable=True)
    sums = sizes * torch.cat([vectors, vectors.norm(dim=-1, keepdim=True), sizes**0], -1)
    even = sums[:, ::2].take_along_dim(cheapest[..., None], 1)
    joining, targets = even[:, :count], partners.gather(1, cheapest[:, :count])
    joined = sums[:, 1::2].scatter_add(1, targets[..., None].expand_as(joining), joining)
    vectors, lengths, sizes = torch.cat([even[:, count:], joined], 1).split(
        [tokens.size(-1), 1, 1], -1
    )
    return (normalize(vectors, dim=-1) * lengths / sizes).to(tokens.dtype), sizes.to(tokens.dtype)
