import numpy as np
import pyarrow as pa
import pytest
import torch
from support.samples import ball, write_jsonl

import groupcap
from cluster.local import servers
from groupcap.encoders.encoder import RESNET50
from groupcap.encoders.engines import CpuEngine
from groupcap.photos.address import locate
from groupcap.photos.decode import decode
from groupcap.runtime import waiting
from groupcap.runtime.threads import tapered
from groupcap.storage import files
from groupcap.store.table import FeatureStore


def counts(summary):
    return summary.images, summary.embedded, summary.cached, summary.failed


def test_each_image_is_embedded_once_from_wherever_it_is(cluster, folder, prefix, web, tmp_path):
    signed = f"{web.url}/c?X-Amz-Signature=secret"
    photos = {f"{tmp_path}/a": ball("red"), f"{prefix}/b": ball("blue"), signed: ball("green")}
    for address, content in photos.items():
        if address == signed:
            web.routes[signed.removeprefix(web.url)] = content
        else:
            files.write(address, content)
    rows = [{"image": image} for image in [*photos, *photos, f"{web.url}/dead"]]
    table, store = (
        write_jsonl(tmp_path / "images.jsonl", rows),
        FeatureStore(f"{folder}/store", RESNET50),
    )

    options = {"encoder": "resnet50", "store": store.root, "allow_hosts": ["127.0.0.1"]}
    first = groupcap.embed(table, **options)
    assert (counts(first), first.failures) == ((4, 3, 0, 1), {"not_found": 1})
    found, engine = (
        store.read([locate(address, "/").key for address in photos]),
        CpuEngine(RESNET50),
    )
    for address, content in photos.items():
        expected = engine(decode(content, 224).pixels[None])[0].astype(np.float16)
        assert np.array_equal(found.vectors[found.row_of[locate(address, "/").key]], expected)
    stored = pa.concat_tables(store.scan(["image", "detail"]))
    assert {"image": f"{web.url}/dead", "detail": "HTTP 404"} in stored.to_pylist()
    assert "secret" not in str(stored.to_pylist())

    assert counts(groupcap.embed(table, **options)) == (4, 0, 3, 1)
    assert set(web.requests.values()) == {1}


def test_only_replaced_files_and_passing_failures_are_read_again(in_process, web, tmp_path):
    for seed, name in enumerate(("a", "b"), 500):
        (tmp_path / name).write_bytes(ball("red", seed))
    web.routes["/c"] = 503
    table = write_jsonl(tmp_path / "t", [{"image": image} for image in ("a", "b", f"{web.url}/c")])
    assert groupcap.embed(table, allow_hosts=["127.0.0.1"]).failures == {"server_error": 1}
    (tmp_path / "a").write_bytes(ball("blue", 500))
    web.routes["/c"] = ball("green", 500)
    assert counts(groupcap.embed(table, allow_hosts=["127.0.0.1"])) == (3, 2, 1, 0)


def test_a_broken_source_fails_every_time_and_publishes_nothing(trained, in_process, tmp_path):
    groups = write_jsonl(tmp_path / "g", [{"group_id": 1, "targets": list(map(str, range(25)))}])
    for _ in range(2):
        with pytest.raises(groupcap.RunError, match=r"25 of the first 25 .* not_found"):
            groupcap.caption(groups, model=trained.model, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_ids_that_come_to_name_other_photos_are_captioned_again(trained, in_process, web, tmp_path):
    """The table stays as it is, names and all. Only `images` leads elsewhere."""
    rows = [{"album": "a", "image": f"{n}.jpg", "image_id": n} for n in range(10)]
    table = write_jsonl(tmp_path / "albums.jsonl", rows)
    options = {"out": tmp_path / "out", "model": trained.model, "allow_hosts": ["127.0.0.1"]}
    for day, (colour, embedded) in enumerate([("red", 10), ("blue", 10), ("red", 0)], 1):
        web.routes |= {f"/{colour}/{n}.jpg": ball(colour, 600 + n) for n in range(10)}
        night = groupcap.nightly(
            table, images=f"{web.url}/{colour}", date=f"2026-03-0{day}", **options
        )
        assert (night.embedded, night.examples) == (embedded, {"a": f"{colour} ball"})


def test_a_model_of_float_features_takes_int8_ones_which_are_kept_apart(
    trained, in_process, corpus, tmp_path
):
    groups = write_jsonl(tmp_path / "g", [{"group_id": 1, "targets": ["red-1.jpg", "red-2.jpg"]}])
    options = {"images": corpus, "model": trained.model, "out": tmp_path / "out"}
    summary = groupcap.caption(groups, speed="int8", **options)
    assert (summary.embedded, summary.examples) == (2, {"1": "red ball"})
    again = groupcap.embed(groups, images=corpus, encoder="resnet50", speed="int8")
    assert (again.embedded, again.store.endswith("-int8.lance")) == (0, True)
    assert counts(groupcap.caption(groups, **options)) == (2, 0, 2, 0)


def test_with_nothing_to_embed_no_encoder_is_loaded(trained, corpus, tmp_path, monkeypatch):
    monkeypatch.setattr("groupcap.runtime.workers.Workers.extract", None)
    monkeypatch.setattr(type(RESNET50), "weights", None)
    groups = write_jsonl(tmp_path / "g", [{"group_id": 1, "targets": ["red-1.jpg"]}])
    assert groupcap.caption(groups, images=corpus, model=trained.model, out=tmp_path / "o").cached


def test_copies_that_two_nodes_read_are_encoded_once(cluster, tmp_path):
    for number in range(24):
        files.write(f"{tmp_path}/photos/{number:02}.jpg", ball("red", number % 3))
    summary = groupcap.embed(tmp_path / "photos", store=tmp_path / "store", encoder="resnet50")
    assert counts(summary) == (24, 3, 21, 0)


def test_the_last_blocks_are_small_so_that_workers_finish_together():
    numbers = pa.table({"n": range(300)})
    blocks = list(tapered((numbers.slice(n, 32) for n in range(0, 300, 32)), 300, shares=8))
    assert (pa.concat_tables(blocks), len(blocks[0])) == (numbers, 32)
    assert max(map(len, blocks[-8:])) == 2


@pytest.mark.skipif(torch.cuda.is_available(), reason="this GPU is only a number in Ray")
@pytest.mark.parametrize("decode", [False, True])
def test_cpu_nodes_read_for_a_gpu_node(decode, cluster, prefix, tmp_path, caplog):
    """The GPU's node cannot reach S3, and the warning comes only from a GPU actor."""
    for number in range(6):
        files.write(f"{prefix}/{number}.jpg", ball("red", number))
    nowhere = f"http://127.0.0.1:{servers.free_port()}"
    with servers.ray_worker(cluster.head, 0, gpus=1, AWS_ENDPOINT_URL=nowhere):
        summary = groupcap.embed(
            prefix, store=tmp_path, encoder="resnet50", gpus=1, gpu_decode=decode
        )
    assert counts(summary) == (6, 6, 0, 0)
    assert "PyTorch cannot use the GPU of node" in caplog.text
    servers.wait_until(lambda: not waiting.present("GPU"), "the node to leave")


def test_int8_on_gpus_is_refused_even_with_nothing_to_embed(tmp_path):
    with pytest.raises(groupcap.InputError, match="int8 is for CPUs"):
        groupcap.embed(tmp_path, gpus=1, speed="int8")
