"""A model -> an object that describes one group at a time, in this process."""

from collections.abc import Sequence

from groupcap.captioners.direct import LoadedModel
from groupcap.commands.models import LEXICON, resolve_model
from groupcap.photos.policy import ReadPolicy
from groupcap.storage.files import Location
from groupcap.store.memory import MemoryStore
from groupcap.store.speeds import Speed


def load(
    model: Location = LEXICON,
    *,
    phrases: Location | None = None,
    barred: Location | bool | None = None,
    speed: str | None = None,
    precision: str | None = None,
    allow_hosts: Sequence[str] = (),
) -> LoadedModel:
    """Its `describe` gives the captions that `caption` would, with the same options."""
    chosen, policy = Speed(speed, precision), ReadPolicy(allow_hosts=allow_hosts)
    resolved = resolve_model(model, phrases, barred)
    return LoadedModel(resolved, MemoryStore(chosen.store(None, resolved.encoder).encoder, policy))
