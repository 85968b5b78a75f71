"""The encoders' networks in PyTorch, from uint8 pixels to features. They are for GPUs."""

from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor, nn

from groupcap.encoders.encoder import Encoder
from groupcap.encoders.merging_layers import MergingTrunk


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
