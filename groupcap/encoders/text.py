"""SigLIP's text encoder. It runs when a vocabulary changes, and on a writer's titles."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

from groupcap.encoders.encoder import SIGLIP, TEXT_TOKENS
from groupcap.encoders.graphs import siglip
from groupcap.encoders.graphs.builder import INPUT
from groupcap.progress import Progress

_END = "</s>"  # also the padding


def embed_texts(texts: Sequence[str]) -> NDArray[np.float32]:
    """(texts, width) unit vectors, in the space of SigLIP's image features."""
    encoder, vectors = _load(), np.empty((len(texts), SIGLIP.width), np.float32)
    with Progress("embedding", len(texts), "phrases") as progress:
        for vector, text in zip(vectors, texts, strict=True):
            vector[:] = encoder(text)
            progress.advance(1)
    return vectors


@cache
def text_encoder() -> Callable[[str], NDArray[np.float32]]:
    """For texts that come one by one. It stays in memory, and threads may share it."""
    return _load()


def _load() -> Callable[[str], NDArray[np.float32]]:
    tokenizer = Tokenizer.from_file(str(SIGLIP.download("tokenizer.json")))
    tokenizer.enable_truncation(TEXT_TOKENS)
    tokenizer.enable_padding(length=TEXT_TOKENS, pad_token=_END, pad_id=tokenizer.token_to_id(_END))
    graph = siglip.text(SIGLIP.weights()).SerializeToString()
    tower = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])

    def encode(text: str) -> NDArray[np.float32]:
        vector = tower.run(None, {INPUT: np.array(tokenizer.encode(text).ids)})[0].ravel()
        return vector / np.linalg.norm(vector)

    return encode
