"""How many workers a job asks the cluster for. These functions need a connected Ray."""

import math
from functools import cache
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from groupcap.encoders.engines import why_no_gpu
from groupcap.errors import InputError
from groupcap.options import Resources
from groupcap.progress import log
from groupcap.runtime import cluster, waiting
from groupcap.runtime.waiting import present

_MOST_CORES_ASKED_AT_ONCE = 1024  # a job still grows onto any that the cluster has beyond them


def check(resources: Resources) -> None:
    """Refuse more than this machine has. A cluster may grow, so there the job waits."""
    asked = ("workers", resources.workers, "CPU"), ("gpus", resources.gpus, "GPU")
    for option, count, kind in asked:
        if count and count > present(kind) and not cluster.may_grow():
            raise InputError(
                f"--{option} {count} needs as many {kind}s; this machine has {present(kind)}"
            )


def cores_an_actor(resources: Resources) -> int:
    """For work that threads can share. Pairs halve the starts and the copies of a model."""
    cpus = [int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]]
    return math.gcd(2, resources.workers or 0, *cpus) if any(cpus) else 1


def cores_to_ask(resources: Resources, worthwhile: int) -> int:
    """Those that are there, or as many as the work is worth a new node for."""
    if not cluster.may_grow():
        return resources.workers or present("CPU")
    return resources.workers or max(1, present("CPU"), min(worthwhile, _MOST_CORES_ASKED_AT_ONCE))


def cpu_actors(
    resources: Resources, blocks: int, worthwhile: int, cores: int, calls: int
) -> dict[str, Any]:
    """Arguments for `map_batches`: actors of that many cores, but no more than there is work.

    Work starts on the first actor. The others stay pending, which makes an autoscaler add nodes,
    and join in as they get one. Each reserves less than its cores, because actors that reserve them
    all starve Ray Data's own tasks.
    """
    asked = max(1, min(blocks // calls, cores_to_ask(resources, worthwhile) // cores))
    most = asked if resources.workers or not cluster.may_grow() else max(asked, blocks // calls)
    return {"compute": _pool(asked, most, calls), "num_cpus": 0.9 * cores}


def gpu_actors(count: int, calls: int) -> dict[str, Any]:
    """Arguments for `map_batches`: an actor for each GPU, which are asked for in the same way."""
    return {"compute": _pool(count, count, calls), "num_gpus": 1, "num_cpus": 0}


def _pool(least: int, most: int, calls: int) -> object:
    """Each actor takes `calls` blocks at once, in threads, and queues none."""
    from ray.data import ActorPoolStrategy  # takes seconds, and only embedding needs it

    return ActorPoolStrategy(
        min_size=least,
        max_size=most,
        max_concurrent_calls_per_actor=calls,
        max_tasks_in_flight_per_actor=calls,
        enable_true_multi_threading=True,
    )


# ---- Which of the cluster's GPUs PyTorch can use.
#
# Ray also counts Apple's GPUs, and NVIDIA cards whose driver is too old for this PyTorch.


def count_usable_gpus() -> int:
    """Try a GPU of each node that is up, and warn of those that fail."""
    nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("GPU")]
    attempt = ray.remote(num_cpus=0, num_gpus=0.01)(lambda: why_gpu_unusable())
    places = [NodeAffinitySchedulingStrategy(node["NodeID"], soft=True) for node in nodes]
    answers = [attempt.options(scheduling_strategy=place).remote() for place in places]
    try:
        problems = ray.get(answers, timeout=waiting.limit())
    except ray.exceptions.GetTimeoutError:
        raise waiting.gave_up(waiting.A_GPU) from None
    usable = 0
    for node, problem in zip(nodes, problems, strict=True):
        if problem:
            warn_of_unusable_gpu(node["NodeManagerAddress"], problem)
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
    return 0 if count_usable_gpus() < present else asked or present


def warn_of_unusable_gpu(node: str, problem: str) -> None:
    log.warning(f"PyTorch cannot use the GPU of node {node}, so CPUs do its work: {problem}")


@cache
def why_gpu_unusable() -> str | None:
    """Call this on a worker that holds a GPU."""
    return why_no_gpu()
