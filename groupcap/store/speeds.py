"""Which variant of an encoder a job uses, and so which of the store's tables."""

from dataclasses import dataclass

from groupcap.encoders.encoder import BALANCED, EXACT, FLOAT, PRECISIONS, SPEEDS, Encoder
from groupcap.errors import InputError
from groupcap.progress import log
from groupcap.storage.files import Location
from groupcap.store.table import FeatureStore


@dataclass(frozen=True)
class Speed:
    """`--speed` and `--precision`. With neither, a store keeps the variant that it began with."""

    name: str | None = None
    precision: str | None = None

    def __post_init__(self) -> None:
        if self.name not in (None, *SPEEDS):
            raise InputError(f"--speed is {', '.join(SPEEDS)}; not {self.name!r}")
        if self.precision not in (None, *PRECISIONS):
            raise InputError(f"--precision is {' or '.join(PRECISIONS)}, not {self.precision!r}")
        if self.precision == FLOAT and self.name not in (None, EXACT):
            raise InputError(f"--precision float is --speed exact, and not {self.name}")

    def store(self, root: Location | None, encoder: Encoder) -> FeatureStore:
        """`encoder` is a model's. If it is at a speed, the model was trained on such features."""
        asked = self.precision if self.name in (None, EXACT) and self.precision else self.name
        if asked is None:
            return _usual(root, encoder)
        if encoder.speed not in (None, (chosen := encoder.at(asked)).speed):
            log.warning(
                f"the model was trained at --speed {encoder.speed}, and may do worse at "
                f"{chosen.speed}; `evaluate` can tell"
            )
        return FeatureStore(root, chosen)


def _usual(root: Location | None, encoder: Encoder) -> FeatureStore:
    """The oldest table that suits the model. A trial of another speed leaves it the default."""
    suitable = [each for each in encoder.variants() if encoder.speed in (None, each.speed)]
    stores = (FeatureStore(root, each) for each in suitable if encoder.has_tokens)
    if len(existing := [store for store in stores if store.exists()]) > 1:
        return min(existing, key=FeatureStore.created)
    return existing[0] if existing else FeatureStore(root, encoder.at(encoder.speed or BALANCED))
