"""Stage: one task takes a shard from its stored features to its part of the output."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from groupcap.albums.writer.consulting import Consulted
from groupcap.groups import DESCRIBED_SCHEMA
from groupcap.job.asking import Asker, OpenQuestions
from groupcap.job.deciding import Decided
from groupcap.job.describing import Describer, doubtful
from groupcap.job.grouping import OWN_COLUMNS, Groups
from groupcap.job.images import Images
from groupcap.job.job import Job
from groupcap.job.planning import Plan, Planner, as_before
from groupcap.job.previous import Previous
from groupcap.job.shards import OpenShard, Shard
from groupcap.job.titling import AlbumStep, may_be_sent
from groupcap.job.writing import ShardWriter, Written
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


class Waiting(NamedTuple):
    """A shard that is written only when the writer has been asked about some of its albums."""

    captions: Run
    questions: OpenQuestions


@dataclass(frozen=True)
class Steps:
    planner: Planner
    describer: Describer
    album_step: AlbumStep | None
    writer: ShardWriter

    def finish(
        self, number: int, inputs: ShardInputs, described: Run | None = None
    ) -> Written | Waiting:
        """A shard that has waited comes with what was `described`, and does not wait again."""
        plan, consulted = inputs.plan(self.planner), Consulted()
        captions = described.read(DESCRIBED_SCHEMA) if described else None
        captions = titled = captions or self.describer.describe(plan.to_describe)
        if self.album_step:
            titled, consulted = self.album_step.title(plan.to_describe, captions, plan.before)
        if consulted.open and not described:
            work = self.writer.work
            return Waiting(work.save(captions), OpenQuestions.save(work, consulted.open))
        plan = plan.not_to_carry([each.group_id for each in consulted.open])
        written = self.writer.write(number, plan, titled, inputs.own_columns.read(OWN_COLUMNS))
        return replace(written, verdicts=consulted.verdicts, unanswered=len(consulted.open))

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
    job: Job,
    steps: Steps,
    groups: Groups,
    inputs: Iterator[ShardInputs],
    previous: Previous,
    asker: Asker | None,
) -> list[Written]:
    shards, count = list(inputs), len(groups.shards)
    written, waiting = list[Written](), dict[int, Waiting]()
    with Progress("captioning", len(groups), "groups") as progress:
        for number, each in enumerate(job.workers.map(steps.finish, range(count), shards)):
            if isinstance(each, Waiting):
                waiting[number] = each
            else:
                written.append(each)
            progress.advance(len(shards[number].shard))
    if asker and waiting:
        asker.ask([each.questions for each in waiting.values()])
        described = (each.captions for each in waiting.values())
        again = job.workers.map(steps.finish, waiting, map(shards.__getitem__, waiting), described)
        written += (each for each in again if isinstance(each, Written))
        written.sort(key=lambda each: each.names[0])
    if len(previous.unlisted):
        written += job.workers.map(partial(steps.repeat, count), [previous.unlisted.between()])
    return written


def forecast(
    job: Job, planner: Planner, inputs: Iterator[ShardInputs], root: str | None
) -> tuple[int, int, int]:
    """For a dry run: how many groups would be described, are new, and may be sent to a writer."""
    counts = job.workers.map(partial(_forecast, planner, root), inputs)
    described, new, sent = map(sum, zip(*counts, strict=True))
    return described, new, sent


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


def _forecast(planner: Planner, root: str | None, inputs: ShardInputs) -> tuple[int, int, int]:
    plan = inputs.plan(planner)
    sent = may_be_sent(plan.to_describe, root) if root else 0
    return len(plan.to_describe.groups), len(plan.groups) - len(plan.before), sent
