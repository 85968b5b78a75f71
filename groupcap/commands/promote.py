"""A version and the champion -> scores on the same groups -> the registry's aliases."""

from collections.abc import Mapping, Sequence

from groupcap import registry
from groupcap.errors import InputError
from groupcap.inputs.inputs import open_groups
from groupcap.inputs.options import ReadOptions
from groupcap.job.labelled import caption_labelled
from groupcap.photos.policy import MAX_FAILED, ReadPolicy
from groupcap.progress import Stopwatch, log
from groupcap.storage.files import Location
from groupcap.store.speeds import Speed
from groupcap.summaries import PromoteSummary
from groupcap.training.scores.metrics import BETTER, score


def promote(
    name: str,
    version: int,
    *,
    on: Location | None = None,
    metric: str = "cider",
    tolerance: float = 0.0,
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
    images: Location | None = None,
    speed: str | None = None,
    precision: str | None = None,
    store: Location | None = None,
    max_failed: float = MAX_FAILED,
    retry_failed: bool = False,
    allow_hosts: Sequence[str] = (),
) -> PromoteSummary:
    """Make `version` the champion, unless it scores worse on `on` by more than `tolerance`."""
    clock = Stopwatch()
    if metric not in BETTER:
        raise InputError(f"unknown metric {metric!r}; choose from {', '.join(BETTER)}")
    if not tolerance >= 0:
        raise InputError(f"--tolerance must be 0 or more, not {tolerance}")
    registry.check_name(name)
    policy = ReadPolicy(max_failed, retry_failed, allow_hosts)
    champion, figures = registry.champion_of(name), {}
    uris = filter(None, (f"models:/{name}/{version}", champion))
    models = {model.name: model for model in map(registry.fetch_model, uris)}
    challenger = next(iter(models))
    if on is None and champion is not None:
        raise InputError(f"--on must name labelled groups, to compare it with {champion}")
    if on is not None:
        groups = open_groups(on, ReadOptions.checked(images, columns, encoding))
        for uri, model in models.items():
            log.info(f"scoring {uri}")
            feature_store = Speed(speed, precision).store(store, model.encoder)
            result = caption_labelled(groups, model, feature_store, policy)
            if not any(result.captions):  # the scores would tie, and anything would be promoted
                raise InputError(f"{on}: none of its targets could be read")
            figures[uri] = score(result.captions, result.labels)[metric]
    if len(figures) > 1 and BETTER[metric] > 0 and not any(figures.values()):
        raise InputError(f"both models score 0 in {metric}, so {on} cannot tell them apart")
    lead = 0 if champion is None else BETTER[metric] * (figures[challenger] - figures[champion])
    promoted = champion != challenger and lead >= -tolerance
    if promoted:
        registry.crown(name, challenger, in_place_of=champion)
    return PromoteSummary(
        promoted=promoted,
        champion=challenger if promoted or champion is None else champion,
        metric=metric,
        scores=figures,
        seconds=clock.seconds(),
    )
