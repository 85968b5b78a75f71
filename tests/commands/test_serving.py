"""`mlflow models serve`, in an environment that holds only what the model asks for."""

import base64
import os
import subprocess
import sys
import venv
from contextlib import contextmanager, suppress

import mlflow
import pandas as pd
import pytest
import requests
from support.environments import lend
from support.libraries import BAKING
from support.samples import ball

import groupcap
from cluster.local import servers

TRACKING_URI = f"sqlite:///{os.environ['GROUPCAP_HOME']}/mlflow.db"


def downloaded(uri, folder):
    _, name, version = uri.split("/")
    source = mlflow.MlflowClient(TRACKING_URI, TRACKING_URI).get_model_version(name, version).source
    return mlflow.artifacts.download_artifacts(source, dst_path=str(folder))


@pytest.fixture(scope="module")
def lexicon(tmp_path_factory):
    return downloaded(groupcap.register("lexicon", "served").model, tmp_path_factory.mktemp("m"))


@pytest.fixture(scope="module")
def environment(lexicon, tmp_path_factory):
    """Made as MLflow makes one: pip reads requirements.txt from inside the model's folder."""
    venv.create(folder := tmp_path_factory.mktemp("e"), symlinks=True)
    lend("groupcap", folder)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", "--quiet"]
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    subprocess.run([*pip, "-r", "requirements.txt"], cwd=lexicon, env=env, check=True)
    assert not list(folder.glob("lib/*/site-packages/torch"))
    return folder


@contextmanager
def serving(environment, model, folder, **settings):
    url = f"http://127.0.0.1:{(port := servers.free_port())}"
    command = [environment / "bin/mlflow", "models", "serve", "-m", model, "--env-manager", "local"]
    env = os.environ | {"PATH": f"{environment}/bin:{os.environ['PATH']}", **settings}
    env.pop("PYTHONPATH", None)

    def is_up():
        assert server.poll() is None, log.read_text()
        with suppress(requests.ConnectionError):
            return requests.get(f"{url}/ping").ok

    def ask(*groups):
        answer = requests.post(f"{url}/invocations", json={"dataframe_records": groups})
        assert answer.status_code in (200, 400), answer.text
        return answer.json()["predictions" if answer.ok else "message"]

    command += ["--host", "127.0.0.1", "--port", port]
    with servers.process(command, log := folder / "log", env=env, cwd=folder) as server:
        servers.wait_until(is_up, "the server")
        yield ask


def in_base64(content):
    return base64.b64encode(content).decode()


@pytest.mark.slow
def test_a_lexicon_takes_bytes_and_a_query_and_by_default_fetches_nothing(
    environment, lexicon, web, tmp_path
):
    first, *others = (in_base64(path.read_bytes()) for path in BAKING[:3])
    targets = [f"data:image/jpeg;base64,{first}", *others]
    with serving(environment, lexicon, tmp_path, GROUPCAP_SPEED="balanced") as ask:
        plain, refined = ask(
            {"targets": targets, "references": []}, {"targets": targets, "query": "Food"}
        )
        (refused,) = ask({"targets": [str(BAKING[0]), f"{web.url}/a.jpg", "s3://tests/a.jpg"]})
        assert "the limit is 256" in ask({"targets": targets, "query": "red cap " * 15_000})
    model = groupcap.load(speed="balanced")
    assert plain["caption"] == model.describe(BAKING[:3]).caption
    assert refined["caption"] == model.describe(BAKING[:3], query="Food").caption
    assert plain["cover"].startswith("targets[")
    assert (refused["status"], web.requests) == ("no_images", {})
    assert ["blocked" in each for each in refused["failures"]] == [True] * 3


@pytest.mark.slow
def test_a_network_reads_the_addresses_that_its_operator_allows(
    environment, trained, corpus, web, tmp_path
):
    web.routes["/blue.jpg"] = ball("blue")
    model = downloaded(trained.model, tmp_path / "model")
    allowed = {"GROUPCAP_ALLOW_PATHS": str(corpus), "GROUPCAP_ALLOW_HOSTS": "127.0.0.1"}
    with serving(environment, model, tmp_path, **allowed) as ask:
        rows = ask({"targets": [f"{corpus}/red-1.jpg"], "references": [f"{web.url}/blue.jpg"]})
    assert [(row["caption"], row["n_references"]) for row in rows] == [("red ball", 1)]


def test_no_link_dots_or_redirect_leads_out_of_what_is_allowed(lexicon, web, tmp_path, monkeypatch):
    for name in ("photos", "photos-private"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.jpg").write_bytes(ball("red"))
    (tmp_path / "photos/link.jpg").symlink_to(tmp_path / "photos-private/a.jpg")
    elsewhere = f"http://localhost:{web.server_port}/b.jpg"
    web.routes |= {"/a.jpg": (302, {"Location": elsewhere}, []), "/b.jpg": ball("red")}
    monkeypatch.setenv("GROUPCAP_ALLOW_PATHS", f"{tmp_path}/photos, s3://tests/public")
    monkeypatch.setenv("GROUPCAP_ALLOW_HOSTS", "127.0.0.1")
    outside = ["photos-private/a.jpg", "photos/../photos-private/a.jpg", "photos/link.jpg"]
    targets = [f"{tmp_path}/{name}" for name in ["photos/a.jpg", *outside]]
    targets += ["s3://tests/public/../a.jpg", "s3://tests/publicity.jpg", f"{web.url}/a.jpg"]
    rows = mlflow.pyfunc.load_model(lexicon).predict(
        pd.DataFrame({"targets": [[t] for t in targets]})
    )
    assert list(rows["n_targets"]) == [1] + [0] * 6
    assert all("GROUPCAP_ALLOW_" in each[0] for each in rows["failures"][1:])
    assert "/b.jpg" not in web.requests


@pytest.fixture(scope="module")
def loaded(lexicon):
    return mlflow.pyfunc.load_model(lexicon)


def test_in_any_program_it_reads_nothing_unless_allowed(loaded, web):
    targets = [str(BAKING[0]), f"{web.url}/a.jpg", in_base64(ball("red"))]
    row = loaded.predict(pd.DataFrame({"targets": [targets]})).iloc[0]
    assert (row["cover"], row["n_targets"], web.requests) == ("targets[2]", 1, {})
    assert ["GROUPCAP_ALLOW_" in each for each in row["failures"]] == [True, True]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (lambda: [{"targets": ["a.jpg"]}] * 1000, "limited to 1,000 rows, and this has 1,001"),
        (lambda: [{"targets": ["a"], "references": ["b"] * 499}] * 2, "1,000 images"),
        (lambda: [{"targets": ["A" * 2**20] * 128}], "134,217,728 characters"),
        (lambda: [{"targets": ["a.jpg"], "query": "red cap " * 40}], "query has 319 characters"),
    ],
)
def test_a_request_past_a_limit_is_refused_before_any_row_is_read(loaded, rows, message, caplog):
    with pytest.raises(groupcap.InputError, match=message):
        loaded.predict(pd.DataFrame([{"targets": ["first.jpg"]}, *rows()]))
    assert "first.jpg" not in caplog.text
