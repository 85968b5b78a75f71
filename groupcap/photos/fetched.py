"""An image's bytes, from wherever they came."""

from typing import NamedTuple


class Fetched(NamedTuple):
    content: bytes
    opted_out: bool = False  # its server asks that it is not used for training
