"""Convert an encoder to ONNX, once on each node."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from groupcap import home
from groupcap.encoders.encoder import INT8, RESNET50, Encoder
from groupcap.progress import log

_REVISION = 2  # rises when the graphs change, so that those in a cache are made again


def converted(encoder: Encoder) -> list[Path]:
    """The encoder's ONNX files, in the order in which they run. Missing ones are made first."""
    folder = home.cache_dir() / "encoders" / f"{encoder.label}.{_REVISION}"
    parts = ["trunk"] if encoder == RESNET50.at(INT8) else ["stem", "trunk"]
    graphs = [folder / f"{part}.onnx" for part in parts]
    if not all(map(os.path.exists, graphs)):
        with home.filling(folder), tempfile.TemporaryDirectory(dir=folder.parent) as work:
            if not all(map(os.path.exists, graphs)):
                folder.mkdir(exist_ok=True)
                for graph, model in zip(graphs, _built(encoder), strict=True):
                    (draft := Path(work, graph.name)).write_bytes(model.SerializeToString())
                    draft.replace(graph)
    return graphs


def _built(encoder: Encoder) -> Iterator[Any]:
    from groupcap.encoders.graphs import resnet, siglip

    weights = encoder.weights()
    log.info(f"converting {encoder.title} for CPUs, once for this machine; it takes a few seconds")
    if encoder == RESNET50.at(INT8):
        yield resnet.whole(encoder, weights)
    else:
        network = resnet if encoder.name == RESNET50.name else siglip
        yield network.stem(encoder, weights)
        yield network.trunk(encoder, weights)
