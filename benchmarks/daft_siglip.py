"""SigLIP features of some photos, as Daft's guide to batch inference would write it.

usage: daft_siglip.py ADDRESSES.txt OUT MODEL_FOLDER

The linear layers get PyTorch's dynamic quantisation.
Daft pins another pyarrow than groupcap, so this imports nothing of ours.
"""

import os
import sys
from pathlib import Path

os.environ.update(DO_NOT_TRACK="true", SCARF_NO_ANALYTICS="true", DAFT_ANALYTICS_ENABLED="0")

import daft
import numpy as np
import torch
from transformers import SiglipVisionModel


@daft.cls
class Siglip:
    def __init__(self, folder: str) -> None:
        self.model = SiglipVisionModel.from_pretrained(folder).eval()
        torch.ao.quantization.quantize_dynamic(self.model, {torch.nn.Linear}, inplace=True)

    @daft.method.batch(
        return_dtype=daft.DataType.embedding(daft.DataType.float32(), 768), batch_size=4
    )
    def features(self, images: daft.Series) -> np.ndarray:
        pixels = torch.from_numpy(np.stack(images.to_pylist())).permute(0, 3, 1, 2)
        with torch.inference_mode():
            return self.model(pixels / 127.5 - 1).pooler_output.numpy()


if __name__ == "__main__":
    listed, out, folder = sys.argv[1:]
    model, access = Siglip(folder), None
    if endpoint := os.environ.get("AWS_ENDPOINT_URL"):
        keys = {"key_id": "AWS_ACCESS_KEY_ID", "access_key": "AWS_SECRET_ACCESS_KEY"}
        given = {name: os.environ[variable] for name, variable in keys.items()}
        s3 = daft.io.S3Config(endpoint_url=endpoint, region_name="us-east-1", **given)
        access = daft.io.IOConfig(s3=s3)
    image = daft.col("path").download(io_config=access).decode_image(mode="RGB").resize(224, 224)
    frame = daft.from_pydict({"path": Path(listed).read_text().splitlines()})
    frame.select("path", model.features(image).alias("feature")).write_parquet(out)
