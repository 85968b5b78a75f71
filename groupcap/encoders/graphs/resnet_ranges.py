"""Measure the ranges of ResNet50's activations, which groupcap ships so that users need no photos.

    python -m groupcap.encoders.graphs.resnet_ranges PHOTO...

The shipped file was made from 159 photos of MS COCO (Lin et al., 2014).
"""

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import timm
import torch
from safetensors.numpy import save_file
from safetensors.torch import load_file

from groupcap.encoders.backbones import Normalise
from groupcap.encoders.encoder import RESNET50
from groupcap.encoders.graphs.resnet import RANGES, STAGES
from groupcap.photos.decode import decode

_POINTS = ("maxpool", ".act1", ".act2", ".act3", ".bn3", ".downsample")  # layer name endings
_UNCLIPPED = 0.8  # the share of photos whose every value fits

# A channel's step is its peak to this power. At 1 every channel would fill its codes, but the
# differences between channels would all land on the weights, which have fewer bits.
_POWER, _SHARED_POWER = 0.65, 0.35


def observed(photos: Iterable[Path]) -> dict[str, np.ndarray]:
    """Each measured layer's least, greatest and mean activation, as (3, photos, channels)."""
    net, seen = timm.create_model("resnet50").eval(), defaultdict(list)
    net.load_state_dict(load_file(RESNET50.weights()))
    names = {module: name for name, module in net.named_modules() if name.endswith(_POINTS)}

    def record(module: torch.nn.Module, inputs: object, maps: torch.Tensor) -> None:
        summaries = [maps.amin((2, 3)), maps.amax((2, 3)), maps.mean((2, 3))]
        seen[names[module]].append(torch.stack(summaries).numpy())

    for module in names:
        module.register_forward_hook(record)
    with torch.inference_mode():
        for photo in photos:
            pixels = torch.tensor(decode(photo.read_bytes(), RESNET50.side).pixels)
            net(Normalise(RESNET50)(pixels[None]))
    return {name: np.concatenate(values, axis=1) for name, values in seen.items()}


def fitted(seen: dict[str, np.ndarray]) -> Iterator[tuple[str, np.ndarray]]:
    """The named tensors of the ranges file: each layer's steps, zero point and means."""
    for point, (lows, highs, means) in seen.items():
        stage, peaks, power = point.partition(".")[0], highs.max(0), _POWER
        if point.endswith((".act3", ".bn3", ".downsample")):  # they are added, so they must agree
            totals = [seen[f"{stage}.{number}.act3"][1] for number in range(STAGES[stage])]
            peaks, power = np.concatenate(totals).max(0), _SHARED_POWER
        shape = peaks.clip(min=0.02 * peaks.max()) ** power
        low = min(0, np.quantile((lows / shape).min(1), 1 - _UNCLIPPED))
        step = (np.quantile((highs / shape).max(1), _UNCLIPPED) - low) / 255
        yield f"{point}.steps", (shape * step).astype(np.float32)
        yield f"{point}.zero", np.array(round(-low / step), np.uint8)
        yield f"{point}.means", means.mean(0).astype(np.float16)


if __name__ == "__main__":
    save_file(dict(fitted(observed(map(Path, sys.argv[1:])))), RANGES)
