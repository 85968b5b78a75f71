"""Measure how large each channel gets after SigLIP's norms. See `rounding.loudness`.

    python -m groupcap.encoders.siglip_loudness PHOTO...

The shipped file was made from 64 photos of MS COCO (Lin et al., 2014).
"""

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save_file

from groupcap.encoders.backbones import Normalise, siglip_tower
from groupcap.encoders.encoder import SIGLIP
from groupcap.encoders.rounding import LOUDNESS
from groupcap.photos.decode import decode

_POWER = 0.6  # at 1, the weights would take on all of the unevenness


def measured(photos: Iterable[Path]) -> Iterator[tuple[str, np.ndarray]]:
    net, peaks = siglip_tower(SIGLIP.weights()), defaultdict(list)
    names = {module: name for name, module in net.named_modules() if ".layer_norm" in name}
    for module in names:
        module.register_forward_hook(
            lambda norm, _, output: peaks[names[norm]].append(output.abs().amax((0, 1)).numpy())
        )
    with torch.inference_mode():
        for photo in photos:
            pixels = torch.tensor(decode(photo.read_bytes(), SIGLIP.side).pixels)
            net(Normalise(SIGLIP)(pixels[None]))
    for name, seen in peaks.items():
        largest = np.max(seen, axis=0)
        yield name, ((largest / np.median(largest)).clip(min=1) ** _POWER).astype(np.float16)


if __name__ == "__main__":
    save_file(dict(measured(map(Path, sys.argv[1:]))), LOUDNESS)
