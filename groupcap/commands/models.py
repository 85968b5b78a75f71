"""From the options that name a model to the model, and to a job with it."""

from functools import partial

from groupcap.captioners.lexicon import models as lexicon
from groupcap.captioners.model import Model
from groupcap.errors import InputError
from groupcap.inputs.text import read_list
from groupcap.job.captioning import Options
from groupcap.job.describing import Fallback
from groupcap.options import (
    LEXICON,
    AlbumOptions,
    CaptioningOptions,
    Refining,
    Resources,
    WriterOptions,
)
from groupcap.photos.policy import ReadPolicy
from groupcap.storage import files
from groupcap.storage.files import Location
from groupcap.store.speeds import store_for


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


def job_options(options: CaptioningOptions) -> Options:
    first, second = _with_fallback(options)
    store = partial(store_for, speed=options.speed, root=options.store)
    return Options(
        first,
        Fallback(second, store(second.encoder)) if second else None,
        store(first.encoder),
        ReadPolicy.of(options),
        AlbumOptions.of(options),
        WriterOptions.of(options),
        Refining.of(options),
        Resources.of(options),
    )


def _with_fallback(options: CaptioningOptions) -> tuple[Model, Model | None]:
    """`barred` is for both, and `phrases` for the lexicon among them."""
    model, phrases, barred = options.model, options.phrases, options.barred
    if (fallback := options.fallback) is None:
        return resolve_model(model, phrases, barred), None
    first = resolve_model(model, None, barred)
    if first.kind == LEXICON:
        raise InputError(f"--fallback is for a trained network, and {first.name} is a lexicon")
    if (second := resolve_model(fallback, phrases, barred)).digest == first.digest:
        raise InputError(f"--fallback {fallback} is the same model as --model")
    return first, second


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
