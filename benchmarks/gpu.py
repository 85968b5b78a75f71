"""Check and time the CUDA paths: decoding, the encoders and a training step.

    python -m benchmarks.gpu

It needs only torch, torchvision, timm, transformers and Pillow. The weights are random and the
photos are made up, so it downloads nothing. It exits with 1 if a result differs from the CPU's.
"""

import argparse
import copy
import io
import json
import multiprocessing
import os
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from PIL import Image

from groupcap.captioners.network.network import Architecture
from groupcap.encoders.backbones import build_backbone
from groupcap.encoders.cuda import BATCHES_AT_ONCE, HalfEngine
from groupcap.encoders.encoder import BALANCED, RESNET50, SIGLIP
from groupcap.encoders.jpegs import squares
from groupcap.photos.decode import decode
from groupcap.training.layers import Network

SIDE, WORDS, GROUPS = RESNET50.side, 500, 64
LEAST_COSINE = 0.99
LEAST_COSINE_WITH_MERGING = 0.9  # rounding may change which tokens are merged

Result = dict[str, object]


def web_photo(seed: int) -> bytes:
    """A JPEG of 500 by 375 pixels and about 60 KB."""
    rng = np.random.default_rng(seed)
    shapes = Image.fromarray(rng.integers(256, size=(12, 16, 3), dtype=np.uint8)).resize((500, 375))
    grain = rng.normal(0, 10, (375, 500, 1))
    photo = Image.fromarray((np.asarray(shapes) + grain).clip(0, 255).astype(np.uint8))
    photo.save(content := io.BytesIO(), "JPEG", quality=85)
    return content.getvalue()


def pixels_of(content: bytes) -> np.ndarray:
    return decode(content, SIDE).pixels


class Checks:
    def __init__(self, device: str, batch: int, seconds: float) -> None:
        self.device, self.seconds = device, seconds
        self.photos = [web_photo(number) for number in range(batch)]
        self.pixels = np.stack([pixels_of(photo) for photo in self.photos])

    def decoding(self) -> Iterator[Result]:
        """With Pillow, as by default, and as with `--gpu-decode`."""
        with multiprocessing.get_context("fork").Pool(os.cpu_count()) as pool:
            rate = self.rate(lambda: len(pool.map(pixels_of, self.photos)))
        yield {"check": f"Pillow on {os.cpu_count()} cores", "per_second": rate}

        def on_device() -> list[np.ndarray | None]:
            return list(squares(self.photos, SIDE, self.device))

        error = float(abs(np.float32(on_device()) - self.pixels).mean())
        rate = self.rate(lambda: len(on_device()))
        yield {"check": "torchvision", "per_second": rate, "pixel_error": error, "ok": error < 4}

    def encoders(self) -> Iterator[Result]:
        for encoder in (RESNET50, SIGLIP, SIGLIP.at(BALANCED)):
            backbone = build_backbone(encoder, None)
            for layer in backbone.modules():  # timm starts at zero, which switches a block off
                if isinstance(layer, torch.nn.BatchNorm2d) and not layer.weight.any():
                    layer.weight.fill_(0.2)
            ends = [0, 1, -2, -1]
            batches = [np.roll(self.pixels, 4 * n, axis=0) for n in range(BATCHES_AT_ONCE)]
            expected = backbone(torch.tensor(np.concatenate([each[ends] for each in batches])))
            engine = HalfEngine(backbone, self.device)
            with ThreadPoolExecutor(BATCHES_AT_ONCE) as threads:
                found = np.concatenate([each[ends] for each in threads.map(engine, batches)])
                rate = self.rate(lambda: sum(map(len, threads.map(engine, batches))))  # noqa: B023
            # Less the mean, since with random weights any two photos have much the same feature.
            centred = (torch.as_tensor(each) - expected.mean(0) for each in (found, expected))
            cosine = torch.cosine_similarity(*centred).min().item()
            least = LEAST_COSINE_WITH_MERGING if encoder.merges else LEAST_COSINE
            figures = {"per_second": rate, "least_cosine": cosine, "ok": cosine > least}
            yield {"check": encoder.title, **figures}

    def network(self) -> Iterator[Result]:
        network = Network(RESNET50.width, WORDS + 1, Architecture(dropout=0, feature_dropout=0))
        moved = copy.deepcopy(network).to(self.device)
        rows = torch.arange(GROUPS * 20).view(GROUPS, 20)
        targets, references = rows[:, :5], rows[:, 5:]
        whitened, said = torch.randn(rows.numel(), 128), torch.rand(rows.numel(), WORDS + 1).round()
        inputs = whitened, targets, references, torch.randint(WORDS, (GROUPS, 4)), said
        optimizer = torch.optim.AdamW(moved.parameters(), lr=0, fused=True)

        def step() -> float:
            loss = sum(moved(*(tensor.to(self.device) for tensor in inputs))).mean()
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            return loss.item()

        agrees = abs(step() / sum(network(*inputs)).mean().item() - 1) < 0.01
        yield {"check": "training", "per_second": self.rate(lambda: bool(step())), "ok": agrees}

    def rate(self, work: Callable[[], int]) -> float:
        """`work` has been warmed up, and returns how much it did."""
        started, done = time.monotonic(), 0
        while not done or time.monotonic() - started < self.seconds:
            done += work()
            if self.device == "cuda" and torch.cuda.is_initialized():
                torch.cuda.synchronize()
        return round(done / (time.monotonic() - started), 1)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--batch", type=int, default=512)
    parser.add_argument("--seconds", type=float, default=5, help="for each timing")
    args = parser.parse_args()
    if args.device == "cuda" and not torch.cuda.is_available():
        parser.error("PyTorch sees no GPU; --device cpu checks this program itself")
    if args.batch < 2:
        parser.error("--batch must be 2 or more")
    torch.manual_seed(0)
    checks, sound = Checks(args.device, args.batch, args.seconds), True
    for results in (checks.decoding(), checks.encoders(), checks.network()):
        for result in results:
            print(json.dumps(result), flush=True)
            sound &= result.get("ok", True)
    sys.exit(not sound)


if __name__ == "__main__":
    main()
