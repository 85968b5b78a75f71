"""The captioning job, from an input to staged output. `caption` and `nightly` both run it.

    input -> rows -> shards -> look up -> embed what is missing -> decisions
    -> for each shard: carry over, or describe and title; ask a writer; write -> refine queries

With `--queries-only`, a click log has no shards, and goes from embedding straight to refining.

Data goes through once. Workers do each stage, and only indexes and counts come back here.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

import pyarrow as pa

import groupcap
from groupcap.albums.drafts import Style
from groupcap.albums.languages import find_language
from groupcap.captioners.lexicon.models import own_phrases
from groupcap.captioners.model import Model
from groupcap.encoders.encoder import SIGLIP
from groupcap.errors import InputError, RunError
from groupcap.inputs.inputs import Input
from groupcap.job.asking import Asker
from groupcap.job.deciding import decide, read_decisions, settle_rulings
from groupcap.job.describing import Describer, Fallback
from groupcap.job.finishing import Steps, doubtful_images, finish_shards, forecast, shard_inputs
from groupcap.job.grouping import Groups, make_groups
from groupcap.job.images import Images, failure_rows
from groupcap.job.job import Job, open_job
from groupcap.job.photos import write_photos
from groupcap.job.planning import Planner
from groupcap.job.previous import DELETED, Previous, match_previous, read_earlier
from groupcap.job.refining import write_refinements
from groupcap.job.sample import SAMPLE, sample_rows
from groupcap.job.searching import Log, list_searches, open_log
from groupcap.job.titling import AlbumStep, homes_of_large_owners
from groupcap.job.writing import ShardWriter, Written, some_retitled, write_side_table, write_whole
from groupcap.options import LEXICON, AlbumOptions, Refining, Resources, WriterOptions
from groupcap.photos.policy import ReadPolicy
from groupcap.progress import Stopwatch
from groupcap.results import nights
from groupcap.results.nights import History
from groupcap.results.published import Tally
from groupcap.review.decisions import Decision, check_kept
from groupcap.searches.rows import Refined
from groupcap.storage.sorted_tables import Run, SortedTable
from groupcap.storage.staging import Staging
from groupcap.store.lookup import FAILURES, MENTIONS
from groupcap.store.table import FeatureStore


@dataclass(frozen=True)
class Options:
    model: Model
    fallback: Fallback | None
    store: FeatureStore
    policy: ReadPolicy
    albums: AlbumOptions
    writer: WriterOptions
    refining: Refining
    resources: Resources

    @property
    def style(self) -> Style:
        models = [self.model, *([self.fallback.model] if self.fallback else [])]
        return Style(
            self.model.barred(),
            find_language(self.albums.language).code,
            self.albums.places,
            knows_subjects=self.model.encoder.name == SIGLIP.name,
            trained=[model.name for model in models if model.kind != LEXICON],
            phrases=[phrase for model in models for phrase in own_phrases(model)],
        )

    @property
    def captioner(self) -> str:
        """All but the photos that decides a caption. A new release may have mended something."""
        pairs = filter(None, [(self.model, self.store), self.fallback])
        names = [f"{model.name} {model.digest} {store.encoder.variant}" for model, store in pairs]
        names += [f"writer={self.writer.writer_model}"] * bool(self.writer.writer)
        language = find_language(self.albums.language).code
        return " ".join([*names, f"places={self.albums.places}", language, groupcap.__version__])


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
    _check_options(source, options, given)
    has_albums, output = source.kind == "albums", staging.folder if staging else None
    with open_job(source.size, options.store, options.resources, output) as job:
        with clock.stage("listing"):
            is_log, catalogue = source.kind == "clicks", options.refining.catalogue
            only_queries = options.refining.queries_only
            log = open_log(job, source, catalogue, not only_queries) if is_log else None
        if log is not None and only_queries:
            return _only_queries(job, source, log, options, staging, clock, root, given, history)

        with clock.stage("listing"):
            night = read_earlier(job, history, output if has_albums else None)
            rows, shown = (None, []) if log is None else (log.rows, log.mentions.runs)
            groups = make_groups(job, source, options.albums, False, night.captions, rows)

        with clock.stage("comparing"):
            previous = match_previous(job, groups.ids, night, groups.unlisted)
            count = len(groups) + len(previous.unlisted)
            if history:
                history.refuse_shrinking(source.uri, count, previous.groups, len(previous.deleted))
            said = read_decisions(job, root, given, previous, groups.has_one_owner)
            mentions = SortedTable(MENTIONS, groups.mentions.runs + shown)
            images = Images(job, mentions, options.store, options.policy, has_albums)

        here = job.is_on_cluster and source.is_local
        asker = Asker(job, options.writer, options.policy, here) if options.writer.writer else None
        if staging:
            with clock.stage("embedding"):
                if asker and images.totals.missing:
                    asker.check()
                images.embed_missing(here)
                _refuse_blank_output(images, previous)

        with clock.stage("comparing"):
            decided = decide(job, said, groups.shards, images, previous, groups.has_one_owner)
            with_homes = has_albums and options.albums.places
            homes = homes_of_large_owners(job, groups.shards, images) if with_homes else {}
        planner = Planner(options.captioner if history else None, homes)
        inputs = partial(shard_inputs, groups, images, previous, decided)
        figures = _figures(source, options, images, log, groups.skipped)
        figures |= {"layout": groups.layout, "groups": count, "decided": len(decided.in_force)}
        figures |= decided.reviews
        gone = SortedTable(DELETED) if source.kind == "clicks" else previous.deleted
        if not staging:
            described, new, sent = forecast(job, planner, inputs(), root if asker else None)
            figures["writer"] = asker.forecast(sent) if asker else {}
            return Outcome(figures, described, len(gone), Counter(new=new))

        with clock.stage("captioning"):
            decided.append(job, root)
            describer, failures = Describer(options.model, images.snapshot), images.failures
            if options.fallback:
                doubtful = doubtful_images(job, planner, describer, inputs())
                describer, more, figures["fallback"] = _with_fallback(
                    job, describer, options.fallback, options.policy, *doubtful
                )
                failures = SortedTable(FAILURES, failures.runs + more.runs)
            titling = options.style, homes, images.snapshot, root, options.writer.writer_model
            album_step = AlbumStep(*titling) if has_albums else None
            own = _own_schema(source, groups, previous)
            writer = ShardWriter(job.work, staging.uri, groups.sample, own, bool(history), is_log)
            steps = Steps(planner, describer, album_step, writer)
            written = finish_shards(job, steps, groups, inputs(), previous, asker)
            figures["writer"] = asker.figures(written) if asker else {}

        with clock.stage("publishing"):
            staging.names += (name for shard in written for name in shard.names)
            write_side_table(job, staging, "_failures", failures, failure_rows)
            sample = SortedTable(SAMPLE, [shard.sample for shard in written])
            write_whole(job, staging, "_sample", partial(sample_rows, sample, night.output))
            if has_albums:
                write_photos(job, staging, groups.shards)
            if history:
                write_side_table(job, staging, "_deleted", gone)
            if log is not None:
                pairs = zip(groups.shards, written, strict=False)
                sure = {shard.number: each.sure_captions for shard, each in pairs}
                figures |= _refine(job, log, options, staging, images, sure, root, given, history)
        return _outcome(figures, written, len(gone))


def _only_queries(
    job: Job,
    source: Input,
    log: Log,
    options: Options,
    staging: Staging | None,
    clock: Stopwatch,
    root: str,
    given: Sequence[Decision],
    history: History | None,
) -> Outcome:
    with clock.stage("comparing"):
        if history:
            history.refuse_shrinking(source.uri, len(log), 0, 0)
        images = Images(job, log.mentions, options.store, options.policy)
    if not staging:
        return Outcome(_figures(source, options, images, log, log.skipped), 0, 0)
    with clock.stage("embedding"):
        images.embed_missing(job.is_on_cluster and source.is_local)
    with clock.stage("publishing"):
        write_side_table(job, staging, "_failures", images.failures, failure_rows)
        refined = _refine(job, log, options, staging, images, {}, root, given, history)
    return Outcome(_figures(source, options, images, log, log.skipped) | refined, 0, 0)


def _refine(
    job: Job,
    log: Log,
    options: Options,
    staging: Staging,
    images: Images,
    captions: Mapping[int, Run],
    root: str,
    given: Sequence[Decision],
    history: History | None,
) -> dict[str, Any]:
    """Write the refinements, and give their figures."""
    known = list_searches(job, log, images, captions), images.snapshot, log.products
    window, rulings = history.window if history else None, settle_rulings(job, root, given)
    return write_refinements(
        job, staging, options.refining, options.model, *known, window, rulings
    ).figures()


def _check_options(source: Input, options: Options, given: Sequence[Decision]) -> None:
    find_language(options.albums.language)
    if source.pieces:
        check_kept(given, source.kind, source.uri)
    if source.pieces and source.kind != "albums" and options.albums.events:
        raise InputError(f"--events is for albums, and {source.uri} has {source.kind}")
    if options.writer.writer and source.pieces and source.kind != "albums":
        raise InputError(f"--writer is for albums, and {source.uri} has {source.kind}")
    if options.writer.writer and options.model.encoder.name != SIGLIP.name:
        raise InputError(
            f"--writer is checked with SigLIP, which {options.model.name} does not use"
        )
    if source.pieces and source.kind != "clicks" and options.refining.is_only_for_clicks:
        raise InputError(
            "--narrow, --catalogue, --queries-only and --window are for click logs; "
            f"{source.uri} has {source.kind}"
        )
    if options.refining.queries_only and options.model.kind != LEXICON:
        raise InputError(
            f"--queries-only needs a lexicon: {options.model.name} refines by its captions"
        )


def _refuse_blank_output(images: Images, previous: Previous) -> None:
    """However few they are, images that all fail must not replace captions that were made."""
    if images.totals.stored or not images.totals.failures or images.policy.max_failed == 1:
        return
    if any(rows["caption"].null_count < len(rows) for rows in previous.before.tables()):
        first = images.failure_examples()[0]
        raise RunError(
            "none of the images can be read any more, so the source looks broken: "
            f"{first['image']}: {first['detail']}. To publish that, add --max-failed 1."
        )


def _with_fallback(
    job: Job,
    describer: Describer,
    fallback: Fallback,
    policy: ReadPolicy,
    groups: int,
    mentions: SortedTable,
) -> tuple[Describer, SortedTable, dict[str, Any]]:
    """Embed the doubtful groups' images for it. Also give its failures, and its figures."""
    images = Images(job, mentions, fallback.store, policy)
    images.embed_missing()
    figures = {"model": fallback.model.name, "groups": groups, **asdict(images.counts())}
    del figures["failures"]
    second = Describer(fallback.model, images.snapshot), images.found
    return replace(describer, fallback=second), images.failures, figures


def _figures(
    source: Input, options: Options, images: Images, log: Log | None, skipped: Counter[str]
) -> dict[str, Any]:
    """As they stand before anything is described."""
    return {
        **asdict(images.counts()),
        **Tally().summary(),
        "speed": options.store.encoder.speed,
        "model": options.model.name,
        "kind": source.kind,
        "skipped": dict(skipped.most_common()),
        **{"layout": None, "groups": 0, "decided": 0, "writer": {}},
        "searches": 0 if log is None else len(log),
        "unlisted": 0 if log is None else log.unlisted,
        "queries_only": options.refining.queries_only,
        "fallback": {},
        **Refined().figures(),
        "failure_examples": images.failure_examples(),
    }


def _outcome(figures: dict[str, Any], written: list[Written], deleted: int) -> Outcome:
    tally = Tally()
    for shard in written:
        tally.add(shard.statuses, shard.examples)
    return Outcome(
        figures | tally.summary(),
        sum(shard.described for shard in written),
        deleted,
        sum((shard.changes for shard in written), Counter()),
        some_retitled([row for shard in written for row in shard.retitled]),
    )


def _own_schema(source: Input, groups: Groups, previous: Previous) -> pa.Schema:
    """Where tonight gives no columns or no type, last night's hold: readers want one schema."""
    before = previous.own_schema
    own = list(groups.own_schema if len(groups) else before or source.usual_columns)
    for number, column in enumerate(own):
        name = nights.partition_name(column.name)
        if pa.types.is_null(column.type) and name in before.names:
            own[number] = before.field(name).with_name(column.name)
    return pa.schema(own)
