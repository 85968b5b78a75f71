"""Stage: the albums that a writer has not yet seen -> its answers, in `_answers/`."""

import itertools
import json
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from PIL import Image

from groupcap.albums.name_dates import without_dates
from groupcap.albums.writer import answers
from groupcap.albums.writer.consulting import PASSED, Open
from groupcap.albums.writer.questions import SIDE, Question
from groupcap.albums.writer.server import Failure, Server
from groupcap.captioners.lexicon.embeddings import PROMPT
from groupcap.job.job import Job
from groupcap.job.writing import Written
from groupcap.options import WriterOptions
from groupcap.photos.decoder_process import decode_in_helper
from groupcap.photos.failures import ImageError
from groupcap.photos.fetch import fetch_all
from groupcap.photos.policy import ReadPolicy
from groupcap.progress import Progress, log
from groupcap.storage.sorted_tables import Run, WorkFolder

_OPEN = pa.schema({"rank": pa.int32(), "json": pa.string()})
_REQUESTS_A_TASK = 16  # at once
_ROUNDS_A_TASK = 4
_FAILURES = 3  # in a row, after which the server is taken to be down


@dataclass(frozen=True)
class OpenQuestions:
    """Of one shard, the least sure first."""

    run: Run
    ranks: Counter[int]

    @classmethod
    def save(cls, work: WorkFolder, found: Sequence[Open]) -> "OpenQuestions":
        rows = [{"rank": each.rank, "json": json.dumps(each)} for each in found]
        return cls(work.save(pa.Table.from_pylist(rows, _OPEN)), Counter(e.rank for e in found))


@dataclass
class Asked:
    counts: Counter[str] = field(default_factory=Counter)
    failure: str = ""  # the last
    in_a_row: int = 0

    @property
    def is_down(self) -> bool:
        return self.in_a_row >= _FAILURES


class Asker:
    def __init__(self, job: Job, options: WriterOptions, policy: ReadPolicy, here: bool) -> None:
        """With `here`, the photos can be read only in this process."""
        self._job, self._options, self._policy, self._here = job, options, policy, here
        self._server = Server(str(options.writer), str(options.writer_model))
        self._asked, self._seconds, self._is_checked = Asked(), 0.0, False

    def check(self) -> None:
        """Once, from where the requests will come. A quiet night sends not even this."""
        if not self._is_checked:
            (failure,) = self._job.workers.map(Server.check, [self._server], here=self._here)
            self._add(Asked(Counter(failed=1), failure, _FAILURES) if failure else Asked())
            self._is_checked = True

    def ask(self, shards: Sequence[OpenQuestions]) -> None:
        quotas = _quotas([each.ranks for each in shards], self._options.writer_albums)
        if not sum(quotas):
            return
        self.check()
        if self._asked.is_down:
            return
        requests, started = self._options.writer_requests, time.monotonic()
        is_spread = self._job.workers.on_ray and not self._here
        tasks = -(-requests // _REQUESTS_A_TASK) if is_spread else 1
        size = requests // tasks * _ROUNDS_A_TASK
        parts = [
            (shard.run, slice(start, min(start + size, quota)))
            for shard, quota in zip(shards, quotas, strict=True)
            for start in range(0, quota, size)
        ]
        task = partial(_ask_all, self._server, self._policy, requests // tasks)
        results = self._job.workers.map(
            task, *zip(*parts, strict=True), here=self._here, most=tasks
        )
        with (
            Progress("asking the writer about", sum(quotas), "albums") as progress,
            closing(results),
        ):
            for each in results:
                self._add(each)
                progress.advance(each.counts["answered"] + each.counts["failed"])
                if self._asked.is_down:
                    log.warning(f"--writer {self._server.url} has stopped: {each.failure}")
                    break
        self._seconds += time.monotonic() - started

    def _add(self, more: Asked) -> None:
        so_far = 0 if more.counts["answered"] else self._asked.in_a_row
        failure = more.failure or self._asked.failure
        self._asked = Asked(self._asked.counts + more.counts, failure, so_far + more.in_a_row)

    def forecast(self, albums: int) -> dict[str, Any]:
        most = self._options.writer_albums
        sent = albums if most is None else min(albums, most)
        return {"url": self._server.url, "model": self._server.model, "to_send": sent}

    def figures(self, shards: Sequence[Written]) -> dict[str, Any]:
        verdicts = sum((each.verdicts for each in shards), Counter[str]())
        names = ("answered", "failed", "prompt_tokens", "completion_tokens")
        return {
            "url": self._server.url,
            "model": self._server.model,
            **{name: self._asked.counts[name] for name in names},
            "seconds": round(self._seconds, 1),
            "failure": self._asked.failure,
            "waiting": sum(each.unanswered for each in shards),
            "passed": verdicts[PASSED],
            "refused": {str(n): count for n, count in verdicts.most_common() if n != PASSED},
        }


def _quotas(ranks: Sequence[Counter[int]], most: int | None) -> list[int]:
    """How many of each shard's questions are among the least sure."""
    quotas, left = [0] * len(ranks), sum(map(Counter.total, ranks)) if most is None else most
    for rank, number in itertools.product(sorted(set().union(*ranks)), range(len(ranks))):
        quotas[number] += (taken := min(left, ranks[number][rank]))
        left -= taken
    return quotas


def _ask_all(server: Server, policy: ReadPolicy, requests: int, run: Run, part: slice) -> Asked:
    from groupcap.encoders.text import text_encoder  # slow to import

    rows = (Open(*json.loads(row)) for row in run.read(_OPEN)["json"][part].to_pylist())
    asked, encoder = Asked(), text_encoder()

    def ask(each: Open) -> Counter[str]:
        if asked.is_down or not (pictures := list(_pictures(each.question, policy))):
            return Counter()
        digest = each.question.digest(server.model)
        try:
            reply = server.ask(each.question, pictures)
        except Failure as failure:
            asked.failure = str(failure)
            if failure.is_about_the_album:  # and so it is not sent again
                answers.save(each.folder, [answers.Answer(digest, each.photos, "", "", "")])
            else:
                asked.in_a_row += 1
            return Counter(failed=1)
        vector = encoder(PROMPT.format(without_dates(reply.english).lower()))
        rounded = np.rint(127 * vector / abs(vector).max()).astype(np.int8).tobytes().hex()
        asked.in_a_row = 0
        answers.save(each.folder, [answers.Answer(digest, each.photos, *reply[:2], rounded)])
        return Counter(
            answered=1, prompt_tokens=reply.prompt_tokens, completion_tokens=reply.completion_tokens
        )

    threads = ThreadPoolExecutor(requests)
    try:
        found = threads.map(
            ask, (each._replace(question=Question(*each.question)) for each in rows)
        )
        asked.counts = sum(found, Counter())
    finally:
        threads.shutdown(cancel_futures=True)
    return asked


def _pictures(question: Question, policy: ReadPolicy) -> Iterator[Image.Image]:
    """Those that can still be read."""
    for _, fetched in sorted(fetch_all(question.addresses, policy), key=lambda each: each[0]):
        with suppress(ImageError):
            if not isinstance(fetched, ImageError):
                yield Image.fromarray(
                    decode_in_helper(fetched.content, SIDE, keep_shape=True).pixels
                )
