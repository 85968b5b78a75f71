"""A model -> an object that describes one group at a time, in this process."""

from groupcap.captioners.direct import LoadedModel
from groupcap.commands import takes
from groupcap.commands.models import resolve_model
from groupcap.options import LoadOptions
from groupcap.photos.policy import ReadPolicy
from groupcap.store.memory import MemoryStore
from groupcap.store.speeds import store_for


@takes(LoadOptions)
def load(options: LoadOptions) -> LoadedModel:
    """Its `describe` gives the captions that `caption` would, with the same options."""
    resolved = resolve_model(options.model, options.phrases, options.barred)
    encoder = store_for(resolved.encoder, options.speed).encoder
    return LoadedModel(resolved, MemoryStore(encoder, ReadPolicy.of(options)))
