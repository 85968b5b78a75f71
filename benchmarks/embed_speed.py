"""Time `groupcap embed` beside a stock Ray Data pipeline, and check a tenth of its features.

Both run as whole processes on the same photos, groupcap with an empty store. The weights are
downloaded and converted beforehand, which happens once on a machine.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from groupcap.features.backbones import build_backbone
from groupcap.features.encoders import RESNET50
from groupcap.features.engines import CpuEngine, has_bfloat16
from groupcap.features.store import FeatureStore
from groupcap.images.address import locate
from groupcap.images.decode import decode
from groupcap.storage.scratch import batched


def seconds(*arguments: object) -> float:
    started = time.monotonic()
    subprocess.run([sys.executable, *map(str, arguments)], check=True, stdout=sys.stderr)
    return time.monotonic() - started


def cosines(photos: list[Path], store: FeatureStore) -> np.ndarray:
    """Of each stored feature to eager float32 PyTorch's, on the same pixels."""
    backbone, found = build_backbone(RESNET50, RESNET50.weights()), []
    for batch in batched(photos, 8):
        pixels = np.stack([decode(photo.read_bytes(), RESNET50.side).pixels for photo in batch])
        keys = [locate(str(photo), "/").key for photo in batch]
        stored = store.read(keys)
        ours = torch.tensor(stored.vectors[[stored.row_of[key] for key in keys]]).float()
        found += torch.cosine_similarity(ours, backbone(torch.tensor(pixels))).tolist()
    return np.array(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of JPEG files")
    parser.add_argument("--count", type=int, default=2000)
    args = parser.parse_args()
    CpuEngine(RESNET50)
    with tempfile.TemporaryDirectory() as work:
        (folder := Path(work, "photos")).mkdir()
        chosen = sorted(args.photos.glob("*.jpg"))[: args.count]
        photos = [Path(shutil.copy(photo, folder)) for photo in chosen]
        ours = seconds("-m", "groupcap", "embed", folder, "--store", f"{work}/store")
        stock = seconds(Path(__file__).with_name("stock_ray_data.py"), folder, f"{work}/stock")
        agreement = cosines(photos[::10], FeatureStore(f"{work}/store", RESNET50))
    result = {
        "photos": len(photos),
        "bfloat16": has_bfloat16(),
        "groupcap_per_second": round(len(photos) / ours, 1),
        "stock_per_second": round(len(photos) / stock, 1),
        "ratio": round(stock / ours, 2),
        "least_cosine": round(agreement.min(), 5),
        "mean_cosine": round(agreement.mean(), 5),
    }
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
