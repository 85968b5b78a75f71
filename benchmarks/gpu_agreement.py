"""How far titles depend on whether a GPU or a CPU made the features.

    python -m benchmarks.gpu_agreement ALBUMS.csv

Where there is no GPU, its network runs on the CPU in float32, and not in half precision.
"""

import json
import sys
import tempfile

import numpy as np
import pyarrow as pa
import torch

import groupcap
from groupcap.encoders.backbones import build_backbone
from groupcap.encoders.cuda import HalfEngine
from groupcap.encoders.encoder import BALANCED, SIGLIP
from groupcap.encoders.engines import CpuEngine, Engine
from groupcap.store import extract
from groupcap.store.table import FeatureStore

ENCODER = SIGLIP.at(BALANCED)


def titled(albums: str, engine: Engine) -> tuple[list[str], torch.Tensor]:
    extract.load_engine = lambda encoder, cuda: engine
    with tempfile.TemporaryDirectory() as work:
        result = groupcap.caption(albums, out=f"{work}/out", store=f"{work}/store", gpus=0)
        rows = pa.concat_tables(FeatureStore(f"{work}/store", ENCODER).scan(["key", "feature"]))
        features = rows.drop_null().sort_by("key")["feature"].to_pylist()
        return list(result.to_pandas().suggested_title), torch.tensor(features)


def main() -> None:
    torch.set_num_threads(1)  # the job has a thread for each core
    backbone = build_backbone(ENCODER, ENCODER.weights())

    def in_float32(pixels: np.ndarray) -> np.ndarray:
        return backbone(torch.tensor(pixels)).numpy()

    as_gpu = HalfEngine(backbone, "cuda") if torch.cuda.is_available() else in_float32
    runs = (titled(sys.argv[1], engine) for engine in (CpuEngine(ENCODER), as_gpu))
    titles, features = zip(*runs, strict=True)
    cosines = torch.cosine_similarity(*features)
    figures = {"albums": len(titles[0]), "other_titles": sum(map(str.__ne__, *titles))}
    print(
        json.dumps(figures | {"mean_cosine": cosines.mean().item(), "least": cosines.min().item()})
    )


if __name__ == "__main__":
    main()
