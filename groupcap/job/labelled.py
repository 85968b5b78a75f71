"""Caption groups that come with labels, by the same stages, so that a model can be scored."""

from dataclasses import dataclass
from functools import partial

import pyarrow as pa

from groupcap.captioners.model import Model
from groupcap.errors import InputError
from groupcap.inputs.inputs import Input
from groupcap.job.describing import Describer
from groupcap.job.grouping import OWN_COLUMNS, make_groups
from groupcap.job.images import Images
from groupcap.job.job import open_job
from groupcap.job.previous import match_previous
from groupcap.job.shards import OpenShard, Shard, rows_for
from groupcap.options import AlbumOptions, Resources
from groupcap.photos.policy import ReadPolicy
from groupcap.storage.sorted_tables import Range, Run
from groupcap.store.table import FeatureStore
from groupcap.summaries import ImageCounts


@dataclass(frozen=True)
class Captioned:
    captions: list[str | None]
    labels: list[str]
    unlabelled: int  # groups, which were left out
    counts: ImageCounts


def caption_labelled(
    source: Input, model: Model, store: FeatureStore, policy: ReadPolicy
) -> Captioned:
    with open_job(source.size, store, Resources()) as job:
        groups = make_groups(job, source, AlbumOptions(), only_labelled=True)
        if not len(groups):
            raise InputError(f"{source.uri}: no group has a caption to score against")
        match_previous(job, groups.ids)
        images = Images(job, groups.mentions, store, policy)
        images.embed_missing()
        task = partial(_captions_and_labels, Describer(model, images.snapshot))
        found = (shard.part_of(images.found) for shard in groups.shards)
        rows = pa.concat_tables(job.workers.map(task, groups.shards, found, groups.own_columns))
        return Captioned(
            rows["caption"].to_pylist(),
            rows["label"].to_pylist(),
            groups.skipped["unlabelled"],
            images.counts(),
        )


def _captions_and_labels(describer: Describer, shard: Shard, found: Range, own: Run) -> pa.Table:
    captions = describer.describe(OpenShard.read(shard, found))
    labels = rows_for(captions["group_id"], own.read(OWN_COLUMNS))["label"]
    return captions.select(["caption"]).append_column("label", labels)
