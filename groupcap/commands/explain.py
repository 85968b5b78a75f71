"""One group's images -> a trained network, in this process -> what its parts made of them."""

from groupcap.captioners.base import GroupBatch
from groupcap.captioners.direct import Photos, look_at
from groupcap.captioners.network.captioner import Explanation, TrainedCaptioner, explained
from groupcap.commands.models import resolve_model
from groupcap.errors import InputError
from groupcap.photos.policy import ReadPolicy, hosts_in_environment
from groupcap.storage.files import Location
from groupcap.store.memory import MemoryStore


def explain(targets: Photos, references: Photos = (), *, model: Location) -> Explanation:
    """What `model` says of a group from each half of its vector, and where its attention goes.

    The images are embedded here, with no Ray and no feature store.
    """
    resolved = resolve_model(model)
    if not isinstance(captioner := resolved.captioner(), TrainedCaptioner):
        raise InputError(
            f"explain looks inside a trained network, and {resolved.name} is a lexicon"
        )
    store = MemoryStore(resolved.encoder, ReadPolicy(allow_hosts=hosts_in_environment()))
    looked = look_at(store, targets, references)
    if not looked.targets:
        raise InputError("explain needs one target or more that can be read")
    features, count = looked.features().vectors, len(looked.targets)
    batch = GroupBatch.gather(features, [range(count)], [range(count, len(features))])
    return explained(captioner, batch, list(looked.targets))
