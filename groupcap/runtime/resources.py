"""The workers and GPUs that the user asked for."""

from dataclasses import InitVar, dataclass

from groupcap.encoders.encoder import INT8
from groupcap.errors import InputError


@dataclass(frozen=True)
class Resources:
    workers: int | None = None  # CPU workers at most; None: one a core
    gpus: int | None = None  # None: those that are there already
    precision: InitVar[str | None] = None

    def __post_init__(self, precision: str | None) -> None:
        if self.workers is not None and self.workers < 1:
            raise InputError(f"--workers must be 1 or more, not {self.workers}")
        if self.gpus is not None and self.gpus < 0:
            raise InputError(f"--gpus must be 0 or more, not {self.gpus}")
        if self.gpus and precision == INT8:
            raise InputError("--precision int8 is for CPUs; leave it out to embed on GPUs")
