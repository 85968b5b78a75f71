"""How a job's work is cut up. No result depends on these.

A size is constant, and a worker's memory with it, until there would be too many tasks: the requests
between two stages grow as the product of their numbers of tasks.
"""

SMALL_JOB_ROWS = 20_000  # a job of no more is done before Ray could have started
SMALL_JOB_IMAGES = 4_000  # to embed. For more, Ray starts in a small part of the time.
ROWS_A_SHARD = 32_768
ROWS_A_RUN = 65_536


def rows_a_run(total: int) -> int:
    """How many rows of the input, or of the store, a task reads and sorts at a time."""
    return max(ROWS_A_RUN, total // 512)


def rows_a_shard(total: int) -> int:
    """A job of middling size gets smaller shards, so that more cores have one."""
    return max(min(total // 32, ROWS_A_SHARD), ROWS_A_SHARD // 8, total // 1024)


def rows_a_join(total: int) -> int:
    """How many images a task looks up in the store, or how many groups in the previous night."""
    return max(ROWS_A_RUN, total // 128)
