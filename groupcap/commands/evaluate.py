"""Labelled groups -> captions -> scores."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

from groupcap.commands.models import LEXICON, resolve_model
from groupcap.inputs.inputs import open_groups
from groupcap.inputs.options import ReadOptions
from groupcap.job.labelled import caption_labelled
from groupcap.photos.policy import MAX_FAILED, ReadPolicy
from groupcap.progress import Stopwatch
from groupcap.storage.files import Location
from groupcap.store.speeds import Speed
from groupcap.summaries import EvaluateSummary
from groupcap.training.scores import meteor, metrics
from groupcap.training.scores.intervals import intervals


def evaluate(
    groups: Location,
    *,
    model: Location = LEXICON,
    phrases: Location | None = None,
    barred: Location | bool | None = None,
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
    images: Location | None = None,
    speed: str | None = None,
    precision: str | None = None,
    store: Location | None = None,
    max_failed: float = MAX_FAILED,
    retry_failed: bool = False,
    allow_hosts: Sequence[str] = (),
) -> EvaluateSummary:
    """Score a model's captions against the `caption` column of a groups file."""
    clock = Stopwatch()
    policy = ReadPolicy(max_failed, retry_failed, allow_hosts)
    source = open_groups(groups, ReadOptions.checked(images, columns, encoding))
    resolved = resolve_model(model, phrases, barred)
    feature_store = Speed(speed, precision).store(store, resolved.encoder)
    result = caption_labelled(source, resolved, feature_store, policy)
    captions, labels = result.captions, result.labels
    scores, left_out = metrics.score(captions, labels), {}
    if reason := meteor.why_unavailable():
        left_out["meteor"] = reason
    else:
        scores["meteor"] = meteor.meteor(captions, labels)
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
