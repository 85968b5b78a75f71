"""From the arguments that name a model to the model."""

from groupcap.captioners.lexicon import models as lexicon
from groupcap.captioners.model import Model
from groupcap.errors import InputError
from groupcap.inputs.text import read_list
from groupcap.job.describing import Fallback
from groupcap.storage import files
from groupcap.storage.files import Location
from groupcap.store.speeds import Speed
from groupcap.store.table import FeatureStore

LEXICON = "lexicon"


def resolve_model(
    model: Location, phrases: Location | None = None, barred: Location | bool | None = None
) -> Model:
    """An alias is resolved here, once, so that it can move while the job runs.

    `barred` is a file of more words to bar, False to bar none, or None to leave that to the model.
    """
    original = resolved = _find(model)
    if isinstance(barred, bool):
        resolved = resolved.barring([] if barred else None)
    elif barred is not None:
        resolved = resolved.barring([*(resolved.more_barred or []), *_listed(barred)])
    if phrases is not None:
        resolved = lexicon.with_phrases(resolved, _listed(phrases))
    if model == LEXICON:
        return resolved.named(f"{LEXICON}@{resolved.digest}")
    changed = resolved.digest != original.digest
    return resolved.named(f"{original.name}+{resolved.digest}" if changed else original.name)


def resolve_models(
    model: Location,
    fallback: Location | None,
    phrases: Location | None,
    barred: Location | bool | None,
) -> tuple[Model, Model | None]:
    """A model and its fallback. `barred` is for both, and `phrases` for the lexicon among them."""
    if fallback is None:
        return resolve_model(model, phrases, barred), None
    first = resolve_model(model, None, barred)
    if first.kind == LEXICON:
        raise InputError(f"--fallback is for a trained network, and {first.name} is a lexicon")
    if (second := resolve_model(fallback, phrases, barred)).digest == first.digest:
        raise InputError(f"--fallback {fallback} is the same model as --model")
    return first, second


def stores_for(
    model: Model, fallback: Model | None, speed: Speed, root: Location | None
) -> tuple[FeatureStore, Fallback | None]:
    second = Fallback(fallback, speed.store(root, fallback.encoder)) if fallback else None
    return speed.store(root, model.encoder), second


def _listed(words: Location | list[str]) -> list[str]:
    return words if isinstance(words, list) else read_list(words)


def _find(model: Location) -> Model:
    if model == LEXICON:
        return lexicon.built_in()
    if isinstance(model, str) and model.startswith("models:"):
        from groupcap import registry  # MLflow takes seconds to import

        return registry.fetch_model(model)
    folder = files.absolute(model)
    if not files.is_folder(folder):
        raise InputError(
            f"{model}: no such folder; a model is lexicon, a folder or models:/{model}/VERSION"
        )
    return Model.read(folder, folder)
