"""Read and encode a small job's images in this process, which is quicker than starting Ray."""

from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from itertools import islice

import pyarrow as pa

from groupcap.store.extract import Claims, ImagesToRead, LazyEngine

_BLOCK = 8  # images; an interrupted job waits for those in hand
_REMOTE_BLOCK = 4  # each thread holds the files of its block, and then there are more threads
_SMALLEST_BLOCK = 2
_WAITING_FOR_BYTES = 8  # threads, beyond one for each core


def extract_here(images: ImagesToRead, engine: LazyEngine) -> Iterator[pa.Table]:
    """Rows for the store, in any order."""
    claims, reader = Claims(), images.reader
    spare, block = (1, _BLOCK) if images.local_example else (_WAITING_FOR_BYTES, _REMOTE_BLOCK)
    threads = engine.cores + spare
    blocks = tapered(images.blocks(block), len(images.table), 2 * threads)
    pool = ThreadPoolExecutor(threads, "embedding")
    unsent = (pool.submit(lambda b: engine.encode(reader.read(b, claims.claim)), b) for b in blocks)
    try:
        running = set(islice(unsent, 2 * threads))
        while running:
            done, running = wait(running, return_when=FIRST_COMPLETED)
            running.update(islice(unsent, len(done)))
            yield from (each.result() for each in done)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def tapered(blocks: Iterable[pa.Table], count: int, shares: int) -> Iterator[pa.Table]:
    """Cut blocks down to a share of the rows that are left, so that workers finish together."""
    for block in blocks:
        while len(block):
            rows = min(len(block), max(_SMALLEST_BLOCK, count // shares))
            yield block.slice(0, rows)
            block, count = block.slice(rows), count - rows
