"""Labelled groups -> captions -> scores."""

from dataclasses import asdict

from groupcap.commands import takes
from groupcap.commands.models import resolve_model
from groupcap.inputs.inputs import open_groups
from groupcap.inputs.options import ReadOptions
from groupcap.job.labelled import caption_labelled
from groupcap.options import EvaluateOptions
from groupcap.photos.policy import ReadPolicy
from groupcap.progress import Stopwatch
from groupcap.store.speeds import store_for
from groupcap.summaries import EvaluateSummary
from groupcap.training.scores import metrics
from groupcap.training.scores.intervals import intervals


@takes(EvaluateOptions)
def evaluate(options: EvaluateOptions) -> EvaluateSummary:
    """Score a model's captions against the `caption` column of a groups file."""
    clock = Stopwatch()
    policy = ReadPolicy.of(options)
    source = open_groups(options.groups, ReadOptions.of(options))
    resolved = resolve_model(options.model, options.phrases, options.barred)
    feature_store = store_for(resolved.encoder, options.speed, options.store)
    result = caption_labelled(source, resolved, feature_store, policy)
    captions, labels = result.captions, result.labels
    scores, left_out = metrics.score(captions, labels), {}
    if reason := metrics.why_unavailable():
        left_out["meteor"] = reason
    else:
        scores["meteor"] = metrics.meteor(captions, labels)
    return EvaluateSummary(
        **asdict(result.counts),
        model=resolved.name,
        groups=len(labels),
        unlabelled=result.unlabelled,
        scores=scores,
        intervals=intervals(captions, labels),
        left_out=left_out,
        examples=[
            {"caption": caption or "", "label": label}
            for caption, label in zip(captions[:5], labels, strict=False)
        ],
        seconds=clock.seconds(),
    )
