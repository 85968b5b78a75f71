"""Which variant of an encoder a job uses, and so which of the store's tables."""

from groupcap.encoders.encoder import Encoder
from groupcap.options import BALANCED
from groupcap.progress import log
from groupcap.storage.files import Location
from groupcap.store.table import FeatureStore


def store_for(
    encoder: Encoder, speed: str | None = None, root: Location | None = None
) -> FeatureStore:
    """With no `speed`, the oldest table that suits the model, so that a trial changes nothing.

    `encoder` is a model's. If it is at a speed, the model was trained on such features, and those
    suit it that merge as many tokens: int8 alone changes them too little to matter.
    """
    suitable = [v for v in encoder.variants() if not encoder.speed or v.merges == encoder.merges]
    if speed is not None:
        if encoder.at(speed) not in suitable:
            log.warning(
                f"the model was trained at --speed {encoder.speed}, and may do worse at {speed}; "
                "`evaluate` can tell"
            )
        return FeatureStore(root, encoder.at(speed))
    existing = [store for each in suitable if (store := FeatureStore(root, each)).exists()]
    # ResNet50's float table is the one in use wherever there is one, even if it is the younger.
    if len(existing) > 1 and encoder.has_tokens:
        return min(existing, key=FeatureStore.created)
    return existing[0] if existing else FeatureStore(root, encoder.at(encoder.speed or BALANCED))
