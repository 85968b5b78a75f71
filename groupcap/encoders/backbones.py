"""The encoders' networks in PyTorch, from uint8 pixels to features. They are for GPUs."""

from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import normalize

from groupcap.encoders.encoder import INT8, Encoder
from groupcap.encoders.rounding import loudness, rounded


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


def siglip_tower(weights: Path | None) -> Any:
    from transformers import SiglipVisionConfig, SiglipVisionModel

    net = SiglipVisionModel(SiglipVisionConfig())  # the defaults are the base model's
    if weights:
        _load_tower(net, weights, "vision_model.")
    return net.eval().requires_grad_(False)


def _siglip(encoder: Encoder, weights: Path | None) -> nn.Module:
    net = siglip_tower(weights)
    if encoder.precision == INT8:
        _round_as_on_cpus(net)
    if encoder.merges:
        return nn.Sequential(net.embeddings, MergingTrunk(net, encoder))
    layers = map(_Unmasked, net.encoder.layers)
    return nn.Sequential(net.embeddings, *layers, net.post_layernorm, net.head)


def _round_as_on_cpus(tower: Any) -> None:
    for number, layer in enumerate(tower.encoder.layers):
        first, second = (loudness()[f"encoder.layers.{number}.layer_norm{n}"] for n in (1, 2))
        attention, mlp = layer.self_attn, layer.mlp
        factors_of = dict.fromkeys([attention.q_proj, attention.k_proj, attention.v_proj], first)
        for linear in (*factors_of, attention.out_proj, mlp.fc1, mlp.fc2):
            factors = second if linear is mlp.fc1 else factors_of.get(linear, 1)
            integers, units = rounded(linear.weight.numpy() * factors)
            linear.weight.copy_(torch.from_numpy(integers * units[:, None] / factors))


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


# ---- SigLIP's trunk with token merging, in PyTorch and for batches. See `graphs/merging.py`.


class MergingTrunk(nn.Module):
    """Tokens are (batch, tokens, width), and `patches` (batch, tokens, 1)."""

    def __init__(self, tower: Any, encoder: Encoder) -> None:
        super().__init__()
        self.layers, self.norm, self.head = tower.encoder.layers, tower.post_layernorm, tower.head
        self.merges, self.order = encoder.merges, encoder.patches_by_side()

    def forward(self, tokens: Tensor) -> Tensor:
        tokens, giving = tokens[:, self.order], len(self.order) // 2
        patches = torch.ones_like(tokens[..., :1])
        for layer in self.layers:
            change, keys, importance = _attend(layer.self_attn, layer.layer_norm1(tokens), patches)
            count, taking = min(self.merges, tokens.size(1) // 3), tokens.size(1) - giving
            tokens, patches = _merged(tokens + change, patches, keys, importance, giving, count)
            tokens, giving = tokens + layer.mlp(layer.layer_norm2(tokens)), taking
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
    tokens: Tensor, patches: Tensor, keys: Tensor, importance: Tensor, giving: int, count: int
) -> tuple[Tensor, Tensor]:
    """In float32, since the sums could overflow float16."""
    keys, vectors, sizes = normalize(keys.float(), dim=-1), tokens.float(), patches.float()
    likeness, partners = (keys[:, :giving] @ keys[:, giving:].mT).max(-1)
    cheapest = ((1 - likeness) * importance[:, :giving]).argsort(stable=True)
    sums = sizes * torch.cat([vectors, vectors.norm(dim=-1, keepdim=True), sizes**0], -1)
    givers = sums[:, :giving].take_along_dim(cheapest[..., None], 1)
    joining, targets = givers[:, :count], partners.gather(1, cheapest[:, :count])
    joined = sums[:, giving:].scatter_add(1, targets[..., None].expand_as(joining), joining)
    vectors, lengths, sizes = torch.cat([joined, givers[:, count:]], 1).split(
        [tokens.size(-1), 1, 1], -1
    )
    return (normalize(vectors, dim=-1) * lengths / sizes).to(tokens.dtype), sizes.to(tokens.dtype)
