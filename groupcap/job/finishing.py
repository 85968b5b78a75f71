"""Stage: one task takes a shard from its stored features to its part of the output."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from groupcap.job.deciding import Decided
from groupcap.job.describing import Describer, doubtful
from groupcap.job.grouping import OWN_COLUMNS, Groups
from groupcap.job.images import Images
from groupcap.job.job import Job
from groupcap.job.planning import Plan, Planner, as_before
from groupcap.job.previous import Previous
from groupcap.job.shards import OpenShard, Shard
from groupcap.job.titling import AlbumStep
from groupcap.job.writing import Writer, Written
from groupcap.progress import Progress
from groupcap.storage.sorted_tables import NO_ROWS, Range, Run, SortedTable, WorkFolder
from groupcap.store.lookup import MENTIONS


class ShardInputs(NamedTuple):
    """A shard, and its part of what the earlier stages made."""

    shard: Shard
    found: Range
    before: Range
    in_force: Range
    own_columns: Run

    def plan(self, planner: Planner) -> Plan:
        opened = OpenShard.read(self.shard, self.found)
        return planner.plan(opened, self.before.read(), self.in_force.read())


@dataclass(frozen=True)
class Steps:
    planner: Planner
    describer: Describer
    album_step: AlbumStep | None
    writer: Writer

    def finish(self, number: int, inputs: ShardInputs) -> Written:
        plan = inputs.plan(self.planner)
        captions = self.describer.describe(plan.to_describe)
        if self.album_step:
            captions = self.album_step.title(plan.to_describe, captions, plan.before)
        return self.writer.write(number, plan, captions, inputs.own_columns.read(OWN_COLUMNS))

    def repeat(self, number: int, before: Range) -> Written:
        """Publish the previous output's rows again, as one more shard."""
        plan = as_before(before.read())
        captions = self.describer.describe(plan.to_describe)
        return self.writer.write(number, plan, captions, NO_ROWS.read(OWN_COLUMNS))


def shard_inputs(
    groups: Groups, images: Images, previous: Previous, decided: Decided
) -> Iterator[ShardInputs]:
    for shard, own in zip(groups.shards, groups.own_columns, strict=True):
        before, in_force = previous.rows_of(shard), decided.rows_of(shard)
        yield ShardInputs(shard, shard.part_of(images.found), before, in_force, own)


def finish_shards(
    job: Job, steps: Steps, groups: Groups, inputs: Iterator[ShardInputs], previous: Previous
) -> list[Written]:
    written, count = [], len(groups.shards)
    with Progress("captioning", len(groups), "groups") as progress:
        for each in job.workers.map(steps.finish, range(count), inputs):
            written.append(each)
            progress.advance(each.statuses.total())
    if len(previous.unlisted):
        written += job.workers.map(partial(steps.repeat, count), [previous.unlisted.between()])
    return written


def forecast(job: Job, planner: Planner, inputs: Iterator[ShardInputs]) -> tuple[int, int]:
    """For a dry run: how many groups would be described, and how many are new."""
    described, new = zip(*job.workers.map(partial(_forecast, planner), inputs), strict=True)
    return sum(described), sum(new)


def doubtful_images(
    job: Job, planner: Planner, describer: Describer, inputs: Iterator[ShardInputs]
) -> tuple[int, SortedTable]:
    """How many groups a fallback model will describe, and the mentions that it needs for them."""
    task = partial(_doubtful, job.work, planner, describer)
    counts, mentions = zip(*job.workers.map(task, inputs), strict=True)
    return sum(counts), SortedTable(MENTIONS, mentions)


def _doubtful(
    work: WorkFolder, planner: Planner, describer: Describer, inputs: ShardInputs
) -> tuple[int, Run]:
    shard = inputs.plan(planner).to_describe
    shard = doubtful(shard, describer.describe(shard))
    return len(shard.groups), work.save(shard.used_mentions())


def _forecast(planner: Planner, inputs: ShardInputs) -> tuple[int, int]:
    plan = inputs.plan(planner)
    return len(plan.to_describe.groups), len(plan.groups) - len(plan.before)
