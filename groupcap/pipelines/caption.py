"""Groups -> their features, embedded if need be -> captioner -> captions."""

import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from groupcap.captioners.base import Captioner
from groupcap.captioners.describe import describe_groups
from groupcap.captioners.model import Model
from groupcap.errors import InputError
from groupcap.features.store import FeatureStore
from groupcap.features.writer import MAX_FAILED, FailurePolicy
from groupcap.groups import CAPTION_SCHEMA
from groupcap.pipelines import cluster
from groupcap.pipelines.embed import embed_missing
from groupcap.pipelines.models import LEXICON, resolve_model
from groupcap.progress import Progress
from groupcap.sources.albums import Sampling
from groupcap.sources.inputs import GroupSource
from groupcap.storage import files
from groupcap.storage.captions import CAPTION_FILES, stage_captions
from groupcap.storage.files import Location
from groupcap.storage.queries import MIN_SESSIONS, QueryTally
from groupcap.storage.scratch import open_scratch
from groupcap.storage.spool import WORK_SCHEMA, GroupSpool
from groupcap.storage.staging import Staging
from groupcap.summaries import CaptionSummary


def caption(
    source: Location,
    *,
    out: Location,
    model: Location = LEXICON,
    phrases: Location | None = None,
    barred: Location | bool | None = None,
    kind: str | None = None,
    one_owner: bool = False,
    max_targets: int = Sampling.targets,
    max_references: int = Sampling.references,
    min_sessions: int = MIN_SESSIONS,
    images: Location | None = None,
    store: Location | None = None,
    max_failed: float = MAX_FAILED,
    retry_failed: bool = False,
) -> CaptionSummary:
    """Caption each album, search or group in `source`, and publish the table in `out`."""
    started = time.monotonic()
    policy = FailurePolicy(max_failed, retry_failed)
    if min_sessions < 1:
        raise InputError(f"--min-sessions must be 1 or more, not {min_sessions}")
    staging = Staging(files.absolute(out), CAPTION_FILES)
    reader = GroupSource(source, images, kind, one_owner, Sampling(max_targets, max_references))
    resolved = resolve_model(model, phrases, barred)
    feature_store = FeatureStore(store, resolved.encoder)
    with open_scratch() as scratch:
        groups = GroupSpool(reader, scratch)
        queries = QueryTally(scratch) if reader.kind == "clicks" else None
        with cluster.connected():
            cluster.require_shared_folder(feature_store.root, "the feature store")
            counts, census = embed_missing(groups.images(), feature_store, scratch, policy)
            rows = caption_groups(groups, resolved, feature_store)
            schema = pa.schema([*CAPTION_SCHEMA, *groups.own_schema])
            tally = stage_captions(queries.counting(rows) if queries else rows, schema, staging)
        staging.add_side_table("_failures", census.failures())
        if queries:
            staging.add_side_table("_queries", queries.rows(min_sessions))
    summary = CaptionSummary(
        **asdict(counts),
        out=staging.folder,
        model=resolved.name,
        kind=reader.kind,
        layout=reader.layout,
        skipped=dict(reader.skipped.most_common()),
        groups=groups.count,
        statuses=dict(tally.statuses.most_common()),
        examples=tally.examples,
        doubtful_examples=tally.doubtful,
        seconds=round(time.monotonic() - started, 1),
    )
    staging.add_json("_run.json", asdict(summary))
    staging.publish()
    return summary


def caption_groups(groups: GroupSpool, model: Model, store: FeatureStore) -> Iterator[pa.Table]:
    """The captions with the user's columns, in the order of the groups."""
    if not groups.count:
        return
    dataset = cluster.from_tables(groups.blocks())
    dataset.context.execution_options.preserve_order = True
    dataset = dataset.map_batches(
        _Describer,
        fn_constructor_args=[model, store],
        batch_format="pyarrow",
        batch_size=None,
        **cluster.cpu_actors(groups.n_blocks),
    )
    with Progress("captioning", groups.count, "groups") as progress:
        for rows in cluster.stream(dataset):
            progress.advance(len(rows))
            yield rows


@dataclass
class _Describer:
    model: Model
    store: FeatureStore

    @cached_property
    def captioner(self) -> Captioner:
        return self.model.captioner()

    def __call__(self, block: pa.Table) -> pa.Table:
        work = block.select(WORK_SCHEMA.names)
        keys = {
            key
            for side in (work["targets"], work["references"])
            for key in pc.struct_field(pc.list_flatten(side), "key").to_pylist()
        }
        rows = describe_groups(work.to_pylist(), self.store.read(keys), self.captioner)
        described = pa.Table.from_pylist(
            [row | {"model": self.model.name} for row in rows], CAPTION_SCHEMA
        )
        block = block.drop_columns(work.column_names)
        for field in CAPTION_SCHEMA:
            if field.name != "group_id":
                block = block.append_column(field, described[field.name])
        return block
