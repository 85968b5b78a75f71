"""SigLIP features of a folder of albums, as Daft's guide to batch inference would write it.

usage: daft_siglip.py ALBUMS OUT MODEL_FOLDER [int8]

With `int8`, the linear layers get PyTorch's dynamic quantisation.
Daft pins another pyarrow than groupcap, so this imports nothing of ours.
"""

import os
import sys

os.environ.update(DO_NOT_TRACK="true", SCARF_NO_ANALYTICS="true", DAFT_ANALYTICS_ENABLED="0")

import daft
import numpy as np
import torch
from transformers import SiglipVisionModel


@daft.cls
class Siglip:
    def __init__(self, folder: str, int8: bool) -> None:
        self.model = SiglipVisionModel.from_pretrained(folder).eval()
        if int8:
            torch.ao.quantization.quantize_dynamic(self.model, {torch.nn.Linear}, inplace=True)

    @daft.method.batch(
        return_dtype=daft.DataType.embedding(daft.DataType.float32(), 768), batch_size=4
    )
    def features(self, images: daft.Series) -> np.ndarray:
        pixels = torch.from_numpy(np.stack(images.to_pylist())).permute(0, 3, 1, 2)
        with torch.inference_mode():
            return self.model(pixels / 127.5 - 1).pooler_output.numpy()


if __name__ == "__main__":
    albums, out, folder, *options = sys.argv[1:]
    model = Siglip(folder, "int8" in options)
    image = daft.col("path").download().decode_image(mode="RGB").resize(224, 224)
    frame = daft.from_glob_path(f"{albums}/*/*.jpg")
    frame.select("path", model.features(image).alias("feature")).write_parquet(out)
