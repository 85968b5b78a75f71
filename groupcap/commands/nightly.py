"""`nightly`: the captioning job with a folder for each date and an MLflow run."""

import datetime
import os
from contextlib import ExitStack
from dataclasses import asdict, replace
from typing import Any

from groupcap import registry
from groupcap.commands import takes
from groupcap.commands.models import job_options
from groupcap.groups import Status
from groupcap.inputs.inputs import Input, empty_input, holds_nothing, open_groups
from groupcap.inputs.options import ReadOptions
from groupcap.job.captioning import run_captioning
from groupcap.options import NightlyOptions
from groupcap.progress import Stopwatch, log
from groupcap.results import nights
from groupcap.results.published import CAPTION_FILES
from groupcap.review.decisions import read_kept
from groupcap.review.upgrade import kept_before_decisions
from groupcap.storage import files
from groupcap.storage.staging import check_folder, open_staging
from groupcap.summaries import NightlySummary

_CHANGES = ["new", "changed", "same"]


@takes(NightlyOptions)
def nightly(options: NightlyOptions) -> NightlySummary:
    """Caption `source` as it is on `date` (today, in UTC), doing again only what has changed.

    `{date}` in `source` and `images` stands for the date.
    """
    clock, day = Stopwatch(), nights.iso_date(options.date)
    kept = read_kept(options.keep, options.encoding)
    pattern, prefix = files.absolute(options.source), files.destination(options.out)
    uri, folder = pattern.replace("{date}", day), nights.folder_of(prefix, day)
    if options.images is not None:
        options = replace(options, images=os.fspath(options.images).replace("{date}", day))

    if day > nights.iso_date(datetime.date.today() + datetime.timedelta(days=1)):
        log.warning(f"{day} is in the future")

    with ExitStack() as held:
        config = {"date": day, "source": uri, "out": folder, "model": os.fspath(options.model)}
        logged = registry.logged(f"nightly {day}", config)
        run = None if options.dry_run else held.enter_context(logged)
        with clock.stage("model"):
            job = job_options(options)
        if run is None:
            staging = None
            check_folder(folder, CAPTION_FILES)
        else:
            staging = held.enter_context(open_staging(folder, CAPTION_FILES))
            run.supersede("out", folder)
        with clock.stage("listing"):
            log.info(f"reading {uri}")
            previous = nights.last_published(prefix, before=day)
            earlier = nights.days_before(prefix, day, options.window - 1)
            replaced = nights.published(prefix, day)
            history = nights.History(previous, replaced, options.allow_shrink, earlier)
            found = _tonights_input(pattern, day, options, previous)
        given = kept_before_decisions(nights.all_dates(prefix), job.store) + kept
        outcome = run_captioning(found, job, staging, clock, prefix, given, history)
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
            dry_run=options.dry_run,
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
            run.tags = {"model": job.model.name, "kind": found.kind}
        return summary


def _tonights_input(
    pattern: str, day: str, options: NightlyOptions, previous: nights.Night | None
) -> Input:
    uri, reading = pattern.replace("{date}", day), ReadOptions.of(options)
    if not holds_nothing(uri, pattern.partition("{date}")[0]):
        return open_groups(uri, reading, options.kind, options.events)
    log.warning(f"there is nothing in {uri}, so {day} is an empty night")
    usual = "groups" if uri == pattern and not options.queries_only else "clicks"
    return empty_input(uri, options.kind or (previous.kind if previous else None) or usual)


def _metrics(summary: NightlySummary) -> dict[str, Any]:
    """Every figure in the summary, and the shares of low confidence and of accepted titles."""
    figures = {
        name: value
        for name, value in asdict(summary).items()
        if type(value) in (int, float) or name in ("failures", "statuses", "changes", "skipped")
    }
    doubtful = summary.statuses.get(Status.LOW_CONFIDENCE, 0)
    figures["fallback"] = {name: n for name, n in summary.fallback.items() if name != "model"}
    figures["writer"] = {name: n for name, n in summary.writer.items() if not isinstance(n, str)}
    if summary.reviewed:
        figures["accepted_share"] = summary.accepted / summary.reviewed
    return figures | {"low_confidence_share": doubtful / max(1, summary.groups)}
