"""A version and the champion -> scores on the same groups -> the registry's aliases."""

from groupcap import registry
from groupcap.commands import takes
from groupcap.errors import InputError
from groupcap.inputs.inputs import open_groups
from groupcap.inputs.options import ReadOptions
from groupcap.job.labelled import Captioned, caption_labelled
from groupcap.options import PromoteOptions
from groupcap.photos.policy import ReadPolicy
from groupcap.progress import Stopwatch, log
from groupcap.store.speeds import store_for
from groupcap.summaries import PromoteSummary
from groupcap.training.scores.intervals import lead_interval
from groupcap.training.scores.metrics import BETTER, score


@takes(PromoteOptions)
def promote(options: PromoteOptions) -> PromoteSummary:
    """Make `version` the champion, unless it scores worse on `on` by more than `tolerance`.

    With `force` it becomes the champion in any case, and a tag on the version says so.
    """
    clock = Stopwatch()
    name, on, metric, force = options.name, options.on, options.metric, options.force
    if metric not in BETTER:
        raise InputError(f"unknown metric {metric!r}; choose from {', '.join(BETTER)}")
    registry.check_name(name)
    policy = ReadPolicy.of(options)
    champion, figures = registry.champion_of(name), {}
    uris = filter(None, (f"models:/{name}/{options.version}", champion))
    models = {model.name: model for model in map(registry.fetch_model, uris)}
    challenger = next(iter(models))
    if on is None and champion is not None and not force:
        raise InputError(f"--on must name labelled groups, to compare it with {champion}")
    results: dict[str, Captioned] = {}
    if on is not None:
        groups = open_groups(on, ReadOptions.of(options))
        for uri, model in models.items():
            log.info(f"scoring {uri}")
            feature_store = store_for(model.encoder, options.speed, options.store)
            results[uri] = result = caption_labelled(groups, model, feature_store, policy)
            if not any(result.captions):  # the scores would tie, and anything would be promoted
                raise InputError(f"{on}: none of its targets could be read")
            figures[uri] = score(result.captions, result.labels)[metric]
    lead_range, passes = None, champion is None
    if champion is not None and len(figures) > 1:
        if (is_blind := BETTER[metric] > 0 and not any(figures.values())) and not force:
            raise InputError(f"both models score 0 in {metric}, so {on} cannot tell them apart")
        ours, theirs = results[challenger], results[champion]
        lead_range = lead_interval(ours.captions, theirs.captions, ours.labels, metric)
        lead = BETTER[metric] * (figures[challenger] - figures[champion])
        passes = lead >= -options.tolerance and not is_blind
    promoted = champion != challenger and (passes or force)
    forced = promoted and not passes
    if promoted:
        evidence = ", ".join(f"{uri} has {metric} {value:.4g}" for uri, value in figures.items())
        why = f"in place of {champion}; {evidence or 'unscored'}" if forced else None
        registry.crown(name, challenger, in_place_of=champion, forced=why)
    return PromoteSummary(
        promoted=promoted,
        forced=forced,
        champion=challenger if promoted or champion is None else champion,
        metric=metric,
        scores=figures,
        lead_interval=lead_range,
        seconds=clock.seconds(),
    )
