"""Divide a corpus into training, validation and test."""

import hashlib
from dataclasses import dataclass

from groupcap.options import BuildOptions
from groupcap.training.dataset.pools import Pool

SPLITS = ("train", "validation", "test")


@dataclass(frozen=True)
class Splitter:
    by: str = BuildOptions.split
    held_out: float = BuildOptions.held_out
    seed: int = BuildOptions.seed

    def split_of(self, text: str) -> str:
        """The split of an image's name or a phrase, by hash, so that new data moves nothing."""
        digest = hashlib.blake2b(f"{self.seed} {text}".encode(), digest_size=8).digest()
        position = int.from_bytes(digest) / 2**64
        if position < self.held_out:
            return "test"
        return "validation" if position < 2 * self.held_out else "train"

    def by_phrase(self, pools: list[Pool]) -> dict[str, list[Pool]]:
        return {s: [pool for pool in pools if self.split_of(pool.phrase) == s] for s in SPLITS}
