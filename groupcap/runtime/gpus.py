"""Which of the cluster's GPUs PyTorch can use.

Ray also counts Apple's GPUs, and NVIDIA cards whose driver is too old for this PyTorch.
"""

from functools import cache

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from groupcap.encoders.engines import why_no_gpu
from groupcap.progress import log
from groupcap.runtime import waiting


def count_usable() -> int:
    """Try a GPU of each node that is up, and warn of those that fail."""
    nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("GPU")]
    attempt = ray.remote(num_cpus=0, num_gpus=0.01)(lambda: why_unusable())
    places = [NodeAffinitySchedulingStrategy(node["NodeID"], soft=True) for node in nodes]
    answers = [attempt.options(scheduling_strategy=place).remote() for place in places]
    try:
        problems = ray.get(answers, timeout=waiting.limit())
    except ray.exceptions.GetTimeoutError:
        raise waiting.gave_up(waiting.A_GPU) from None
    usable = 0
    for node, problem in zip(nodes, problems, strict=True):
        if problem:
            warn_of_unusable(node["NodeManagerAddress"], problem)
        else:
            usable += int(node["Resources"]["GPU"])
    return usable


def gpus_for_training(asked: int | None) -> int:
    """Those that `--gpus` asks for, or else those that are there; none if any is unusable."""
    if asked == 0:
        return 0
    if asked:
        waiting.until_free(waiting.A_GPU)
    present = waiting.present("GPU")
    return 0 if count_usable() < present else asked or present


def warn_of_unusable(node: str, problem: str) -> None:
    log.warning(f"PyTorch cannot use the GPU of node {node}, so CPUs do its work: {problem}")


@cache
def why_unusable() -> str | None:
    """Call this on a worker that holds a GPU."""
    return why_no_gpu()
