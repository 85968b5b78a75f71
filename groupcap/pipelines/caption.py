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
from groupcap.progress import Progress
from groupcap.sources.inputs import read_groups
from groupcap.storage import files
from groupcap.storage.captions import CAPTION_FILES, stage_captions
from groupcap.storage.files import Location
from groupcap.storage.scratch import open_scratch
from groupcap.storage.spool import GroupSpool
from groupcap.storage.staging import Staging
from groupcap.summaries import CaptionSummary


def caption(
    source: Location,
    *,
    out: Location,
    model: Location,
    images: Location | None = None,
    store: Location | None = None,
    max_failed: float = MAX_FAILED,
    retry_failed: bool = False,
) -> CaptionSummary:
    """Caption each group in `source`, and publish the table in the folder `out`."""
    started = time.monotonic()
    policy = FailurePolicy(max_failed, retry_failed)
    staging = Staging(files.absolute(out), CAPTION_FILES)
    resolved = resolve_model(model)
    feature_store = FeatureStore(store, resolved.encoder)
    with open_scratch() as scratch:
        groups = GroupSpool(read_groups(source, images), scratch)
        with cluster.connected():
            cluster.require_shared_folder(feature_store.root, "the feature store")
            counts, census = embed_missing(groups.images(), feature_store, scratch, policy)
            schema = pa.schema([*CAPTION_SCHEMA, *groups.own_schema])
            tally = stage_captions(caption_groups(groups, resolved, feature_store), schema, staging)
        staging.add_side_table("_failures", census.failures())
    summary = CaptionSummary(
        **asdict(counts),
        out=staging.folder,
        model=resolved.name,
        groups=groups.count,
        statuses=dict(tally.statuses.most_common()),
        examples=tally.examples,
        seconds=round(time.monotonic() - started, 1),
    )
    staging.add_json("_run.json", asdict(summary))
    staging.publish()
    return summary


def resolve_model(model: Location) -> Model:
    """An alias is resolved here, once, so that it can move while the job runs."""
    if isinstance(model, str) and model.startswith("models:"):
        from groupcap import registry  # MLflow takes seconds to import

        return registry.fetch_model(model)
    folder = files.absolute(model)
    if not files.is_folder(folder):
        raise InputError(
            f"--model {model}: no such folder; a registered model is models:/{model}/VERSION"
        )
    return Model.read(folder, folder)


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
        sides = block.select(["targets", "references"])
        keys = {
            key
            for side in sides.columns
            for key in pc.struct_field(pc.list_flatten(side), "key").to_pylist()
        }
        rows = describe_groups(sides.to_pylist(), self.store.read(keys), self.captioner)
        described = pa.Table.from_pylist(
            [row | {"model": self.model.name} for row in rows], CAPTION_SCHEMA
        )
        block = block.drop_columns(sides.column_names)
        for field in CAPTION_SCHEMA:
            if field.name != "group_id":
                block = block.append_column(field, described[field.name])
        return block
