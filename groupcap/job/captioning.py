"""The captioning job, from an input to staged output. `caption` and `nightly` both run it.

    read -> group -> match the previous night -> look up -> plan, choose and embed
    -> describe -> title albums -> write -> refine queries

Workers do each stage, shard by shard or range by range. Only indexes and counts come back here.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import pyarrow as pa

import groupcap
from groupcap.albums.places.home import Home
from groupcap.albums.sampling import Sampling
from groupcap.albums.titling import Titler
from groupcap.captioners.model import Model
from groupcap.encoders.encoder import SIGLIP
from groupcap.errors import InputError
from groupcap.inputs.inputs import Input
from groupcap.job import writing
from groupcap.job.choosing import choose_photos
from groupcap.job.deciding import Decided, decide, read_decisions
from groupcap.job.describing import Described, Fallback, describe
from groupcap.job.grouping import Groups, make_groups
from groupcap.job.homes import homes_of_large_owners
from groupcap.job.images import Images, failure_rows
from groupcap.job.job import Job, open_job
from groupcap.job.planning import Plan, plan_shards
from groupcap.job.previous import Previous, match_previous, read_previous, read_replaced
from groupcap.job.refining import check_log, load_catalogue, write_refinements
from groupcap.job.sample import SAMPLE, sample_rows
from groupcap.job.shards import Shard
from groupcap.job.titling import title_albums
from groupcap.photos.policy import ReadPolicy
from groupcap.progress import Stopwatch, counted, log
from groupcap.results import nights
from groupcap.results.captions import Tally
from groupcap.results.nights import History
from groupcap.review.decisions import KEEP, Decision
from groupcap.runtime.resources import Resources
from groupcap.searches.refinements import Refining
from groupcap.storage.sorted_tables import SortedTable
from groupcap.storage.staging import Staging
from groupcap.store.lookup import FAILURES
from groupcap.store.table import FeatureStore


@dataclass(frozen=True)
class Options:
    model: Model
    fallback: Fallback | None
    store: FeatureStore
    policy: ReadPolicy
    sampling: Sampling
    refining: Refining
    resources: Resources
    places: bool = True

    @property
    def titler(self) -> Titler:
        return Titler(self.model.barred(), self.model.encoder.name == SIGLIP.name, self.places)

    @property
    def captioner(self) -> str:
        """All but the photos that decides a caption. A new release may have mended something."""
        pairs = filter(None, [(self.model, self.store), self.fallback])
        names = [f"{model.name} {model.digest} {store.encoder.variant}" for model, store in pairs]
        return " ".join([*names, f"places={self.places}", groupcap.__version__])


@dataclass(frozen=True)
class Outcome:
    figures: dict[str, Any]  # the fields of a CaptionSummary, but for `out` and `seconds`
    captioned: int  # groups; the others were carried over
    deleted: int
    changes: Counter[str] = field(default_factory=Counter)
    retitled: list[dict[str, str]] = field(default_factory=list)


def run_captioning(
    source: Input,
    options: Options,
    staging: Staging | None,
    clock: Stopwatch,
    root: str,
    given: Sequence[Decision] = (),
    history: History | None = None,
) -> Outcome:
    """With no `staging` this is a dry run. With no `history`, no night precedes or follows.

    `root` is where `_decisions/` lies, and `given` are the decisions that come with this run.
    """
    output = staging.folder if staging else None
    has_albums, is_keeping = source.kind == "albums", any(each.source == KEEP for each in given)
    if source.pieces and not has_albums and (is_keeping or options.sampling.events):
        raise InputError(f"--keep and --events are for albums, and {source.uri} has {source.kind}")
    if source.pieces and source.kind != "clicks" and options.refining.is_only_for_clicks:
        raise InputError(
            f"--narrow, --catalogue and --window are for click logs; {source.uri} has {source.kind}"
        )
    with open_job(source.size, options.store, options.resources, output) as job:
        products = load_catalogue(job, options.refining.catalogue, source.image_root)
        with clock.stage("comparing"):
            if output and has_albums and not history:
                night = read_replaced(job, output)
            else:
                night = read_previous(job, history.previous if history else None)
        with clock.stage("listing"):
            groups = make_groups(job, source, options.sampling, earlier=night.captions)
            if source.kind == "clicks":
                check_log(job, groups, products)
        with clock.stage("comparing"):
            one_owner = groups.layout == "one owner"
            unlisted = groups.unlisted
            if options.sampling.events:  # which are cut from all of an owner's folders
                unlisted = ["" if one_owner else each.partition("/")[0] for each in unlisted]
            previous = match_previous(job, groups.ids, night, unlisted)
            said = read_decisions(job, root, given, previous, one_owner)
            count = len(groups) + len(previous.unlisted)
            if history:
                history.refuse_shrinking(source.uri, count, previous.groups, len(previous.deleted))
            images = Images(job, groups.mentions, options.store, options.policy, has_albums)
        if staging:
            with clock.stage("embedding"):
                images.read_stale(here=job.is_on_cluster and source.is_local)
        captioner = options.captioner if history else None
        decided, homes = Decided(said, said), dict[str, Home]()

        def plan() -> list[Plan]:
            nonlocal decided, homes
            decided = decide(job, said, groups.shards, images, previous, one_owner)
            if has_albums and options.places:
                homes = homes_of_large_owners(job, groups.shards, images)
            return plan_shards(job, groups, images, previous, captioner, decided, homes)

        if has_albums and options.store.encoder.merges:
            with clock.stage("embedding"):
                plans, shards, not_needed = _embed_chosen(
                    job, images, plan, options.model, is_dry=not staging
                )
        else:
            if staging:
                with clock.stage("embedding"):
                    images.embed_missing()
            with clock.stage("comparing"):
                plans, not_needed = plan(), 0
                shards = [each.to_describe for each in plans]
        if decided.homeless:
            log.warning(
                f"--keep: {counted(decided.homeless, 'titles')} found no album with that id; "
                "each applies if its album comes"
            )
        figures = _figures(source, options, groups, images, not_needed)
        figures |= {"groups": count, "decided": len(decided.in_force)}
        deleted = 0 if source.kind == "clicks" else len(previous.deleted)
        if not staging:
            new = Counter(new=sum(each.new for each in plans))
            return Outcome(figures, sum(map(len, shards)), deleted, new)
        decided.append(job, root)
        with clock.stage("captioning"):
            described = describe(job, shards, images, options.model, options.fallback)
            captions = described.captions
            if has_albums:
                captions = title_albums(
                    job, shards, captions, images, previous, options.titler, homes
                )
        with clock.stage("publishing"):
            layout = _output(source, groups, previous, is_nightly=history is not None)
            written = writing.write_captions(
                job, staging, layout, groups, plans, captions, previous
            )
            _write_failures(job, staging, images, described)
            _write_sample(job, staging, plans, written, history)
            if layout.is_click_log:
                window = history.window if history else None
                searches = groups.shards, written.sure_captions, images
                refined = write_refinements(
                    job, staging, options.refining, options.model, *searches, products, window
                )
                figures |= {"refined": refined.queries, "example_refinements": refined.examples}
            if history:
                gone = previous.deleted if deleted else SortedTable(previous.deleted.schema)
                writing.write_side_table(job, staging, "_deleted", gone)
        figures |= written.tally.summary()
        if layout.is_click_log:  # a search's id holds its query, and summaries end up in logs
            figures |= {"examples": {}, "doubtful_examples": []}
            written.retitled.clear()
        figures |= {"fallback": described.fallback, "failure_examples": images.failure_examples()}
        return Outcome(figures, sum(map(len, shards)), deleted, written.changes, written.retitled)


def _embed_chosen(
    job: Job, images: Images, plan: Callable[[], list[Plan]], model: Model, is_dry: bool
) -> tuple[list[Plan], list[Shard], int]:
    """Embed only what the albums' titles need. Also count the photos that they do not."""
    while True:
        plans = plan()
        choice = choose_photos(job, [each.to_describe for each in plans], images, model)
        if is_dry or not len(choice.may_need):
            return (
                plans,
                choice.shards,
                images.totals.missing - images.count_missing(choice.may_need),
            )
        if len(choice.to_survey):
            images.read(choice.to_survey, encodes=False)
        else:
            images.read(choice.to_encode)


def _figures(
    source: Input, options: Options, groups: Groups, images: Images, not_needed: int
) -> dict[str, Any]:
    """As they stand before anything is described."""
    return {
        **asdict(images.counts(not_needed)),
        "not_needed": not_needed,
        "speed": options.store.encoder.speed,
        "precision": options.store.encoder.precision,
        **Tally().summary(),
        "model": options.model.name,
        "kind": source.kind,
        "layout": groups.layout,
        "skipped": dict(groups.skipped.most_common()),
        "fallback": {},
        "refined": 0,
        "example_refinements": {},
        "failure_examples": [],
    }


def _output(source: Input, groups: Groups, previous: Previous, is_nightly: bool) -> writing.Output:
    """Where tonight gives no columns or no type, last night's hold: readers want one schema."""
    before = previous.own_schema
    own = list(groups.own_schema if len(groups) else before or source.usual_columns)
    for number, column in enumerate(own):
        name = nights.partition_name(column.name)
        if pa.types.is_null(column.type) and name in before.names:
            own[number] = before.field(name).with_name(column.name)
    return writing.Output(pa.schema(own), is_nightly, source.kind == "clicks")


def _write_failures(job: Job, staging: Staging, images: Images, described: Described) -> None:
    failures = SortedTable(FAILURES, images.failures.runs + described.failures.runs)
    writing.write_side_table(job, staging, "_failures", failures, failure_rows)


def _write_sample(
    job: Job, staging: Staging, plans: list[Plan], written: writing.Written, history: History | None
) -> None:
    sample = SortedTable(SAMPLE, [plan.sample for plan in plans])
    rows = partial(sample_rows, sample, written.weights, history.previous if history else None)
    writing.write_whole(job, staging, "_sample", rows)
