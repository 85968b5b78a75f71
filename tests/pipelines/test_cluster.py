import os
from pathlib import Path

import pytest
import ray

from groupcap import RunError
from groupcap.pipelines import cluster as clusters


def test_a_private_ray_starts_in_a_home_that_stops_its_cloud_probe(monkeypatch):
    seen = {}

    def init(**options):
        seen.update(options, bootstrap=(Path.home() / "ray_bootstrap_config.yaml").read_text())
        seen.update(home=Path.home(), statistics=os.environ["RAY_USAGE_STATS_ENABLED"])

    monkeypatch.setattr(ray, "init", init)
    monkeypatch.setattr(ray, "shutdown", lambda: None)
    real_home = Path.home()
    with clusters._private():
        assert Path.home() == real_home != seen["home"]
    assert (seen["bootstrap"], seen["statistics"]) == ("{}", "0")
    assert seen["runtime_env"]["env_vars"]["HOME"] == str(real_home)


def test_a_workers_own_error_reaches_the_caller_unwrapped(cluster):
    def fail(batch):
        raise RunError("the weights are wrong")

    with pytest.raises(RunError) as raised, clusters.connected():
        list(clusters.stream(ray.data.range(1).map_batches(fail)))
    assert str(raised.value) == "the weights are wrong"
