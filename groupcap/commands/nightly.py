"""`nightly`: the captioning job with a folder for each date and an MLflow run."""

import datetime
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from typing import Any

from groupcap import registry
from groupcap.albums.sampling import Sampling
from groupcap.commands.models import LEXICON, resolve_models, stores_for
from groupcap.groups import Status
from groupcap.inputs.inputs import Input, empty_input, holds_nothing, open_groups
from groupcap.inputs.options import ReadOptions
from groupcap.job.captioning import Options, run_captioning
from groupcap.photos.policy import MAX_FAILED, ReadPolicy
from groupcap.progress import Stopwatch, log
from groupcap.results import nights
from groupcap.results.captions import CAPTION_FILES
from groupcap.review.kept import read_kept
from groupcap.review.upgrade import kept_before_decisions
from groupcap.runtime.resources import Resources
from groupcap.searches.refinements import Refining
from groupcap.storage import files
from groupcap.storage.files import Location
from groupcap.storage.staging import check_folder, open_staging
from groupcap.store.speeds import Speed
from groupcap.summaries import NightlySummary

_CHANGES = ["new", "changed", "same"]


def nightly(
    source: Location,
    *,
    out: Location,
    date: str | datetime.date | None = None,
    model: Location = LEXICON,
    fallback: Location | None = None,
    dry_run: bool = False,
    allow_shrink: bool = False,
    phrases: Location | None = None,
    barred: Location | bool | None = None,
    kind: str | None = None,
    one_owner: bool = False,
    events: bool = False,
    places: bool = True,
    keep: Location | None = None,
    exclude: Sequence[str] = (),
    follow_links: bool = False,
    max_targets: int = Sampling.targets,
    max_references: int = Sampling.references,
    min_sessions: int = Refining.min_sessions,
    narrow: bool = False,
    catalogue: Location | None = None,
    window: int = Refining.window,
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
    images: Location | None = None,
    speed: str | None = None,
    precision: str | None = None,
    store: Location | None = None,
    max_failed: float = MAX_FAILED,
    retry_failed: bool = False,
    allow_hosts: Sequence[str] = (),
    workers: int | None = None,
    gpus: int | None = None,
) -> NightlySummary:
    """Caption `source` as it is on `date` (today, in UTC), doing again only what has changed.

    `{date}` in `source` and `images` stands for the date.
    """
    clock, day = Stopwatch(), nights.iso_date(date)
    policy = ReadPolicy(max_failed, retry_failed, allow_hosts)
    resources = Resources(workers, gpus, precision)
    sampling = Sampling(max_targets, max_references, one_owner, events)
    refining = Refining(min_sessions, narrow, catalogue, window)
    kept = read_kept(keep, encoding)
    pattern, prefix = files.absolute(source), files.destination(out)
    uri, folder = pattern.replace("{date}", day), nights.folder_of(prefix, day)
    root = None if images is None else os.fspath(images).replace("{date}", day)

    if day > nights.iso_date(datetime.date.today() + datetime.timedelta(days=1)):
        log.warning(f"{day} is in the future")

    with ExitStack() as held:
        config = {"date": day, "source": uri, "out": folder, "model": os.fspath(model)}
        run = None if dry_run else held.enter_context(registry.logged(f"nightly {day}", config))
        with clock.stage("model"):
            first, second = resolve_models(model, fallback, phrases, barred)
        if run is None:
            staging = None
            check_folder(folder, CAPTION_FILES)
        else:
            staging = held.enter_context(open_staging(folder, CAPTION_FILES))
            run.supersede("out", folder)
        with clock.stage("listing"):
            log.info(f"reading {uri}")
            previous = nights.last_published(prefix, before=day)
            earlier = nights.days_before(prefix, day, window - 1)
            history = nights.History(previous, nights.published(prefix, day), allow_shrink, earlier)
            reading = ReadOptions.checked(root, columns, encoding, exclude, follow_links)
            found = _tonights_input(pattern, day, reading, kind, events, previous)
        feature_store, backup = stores_for(first, second, Speed(speed, precision), store)
        options = Options(
            first, backup, feature_store, policy, sampling, refining, resources, places
        )
        given = kept_before_decisions(nights.all_dates(prefix)) + kept
        outcome = run_captioning(found, options, staging, clock, prefix, given, history)
        summary = NightlySummary(
            **outcome.figures,
            out=folder,
            date=day,
            previous_date=previous.date if previous else None,
            captioned=outcome.captioned,
            carried_over=outcome.figures["groups"] - outcome.captioned,
            changes={name: outcome.changes[name] for name in (_CHANGES if run else ["new"])},
            example_changes=outcome.retitled,
            deleted=outcome.deleted,
            dry_run=dry_run,
            run_id=run.id if run else None,
            stage_seconds=clock.stages(),
            seconds=clock.seconds(),
        )
        if run and staging:
            with clock.stage("publishing"):
                staging.add_json("_run.json", asdict(summary))
                staging.publish()
            run.results = _metrics(summary) | {"stage_seconds": clock.stages()}
            run.tables = {"changed_titles": outcome.retitled}
            run.tags = {"model": first.name, "kind": found.kind}
        return summary


def _tonights_input(
    pattern: str,
    day: str,
    reading: ReadOptions,
    kind: str | None,
    events: bool,
    previous: nights.Night | None,
) -> Input:
    uri = pattern.replace("{date}", day)
    if not holds_nothing(uri, pattern.partition("{date}")[0]):
        return open_groups(uri, reading, kind, events)
    log.warning(f"there is nothing in {uri}, so {day} is an empty night")
    usual = "groups" if uri == pattern else "clicks"
    return empty_input(uri, kind or (previous.kind if previous else None) or usual)


def _metrics(summary: NightlySummary) -> dict[str, Any]:
    """Every figure in the summary, and the share of low confidence."""
    figures = {
        name: value
        for name, value in asdict(summary).items()
        if type(value) in (int, float) or name in ("failures", "statuses", "changes", "skipped")
    }
    doubtful = summary.statuses.get(Status.LOW_CONFIDENCE, 0)
    figures["fallback"] = {name: n for name, n in summary.fallback.items() if name != "model"}
    return figures | {"low_confidence_share": doubtful / max(1, summary.groups)}
