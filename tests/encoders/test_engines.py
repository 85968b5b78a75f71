"""On the real weights and real photos."""

import dataclasses
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import skimage.data
import timm
import torch
import transformers
from safetensors.torch import load_file

from groupcap import RunError
from groupcap.encoders import conversion
from groupcap.encoders.backbones import build_backbone
from groupcap.encoders.cuda import HalfEngine
from groupcap.encoders.encoder import RESNET50, SIGLIP
from groupcap.encoders.engines import CpuEngine, has_bfloat16
from groupcap.encoders.graphs import siglip
from groupcap.photos.decode import decode


@pytest.fixture(scope="module")
def pixels():
    names = ["chelsea.png", "coffee.png", "rocket.jpg", "astronaut.png"]
    return np.stack(
        [decode(Path(skimage.data.data_dir, n).read_bytes(), 224).pixels for n in names]
    )


@pytest.fixture(scope="module")
def reference(pixels):
    """timm's own forward pass."""
    net = timm.create_model("resnet50").eval()
    net.load_state_dict(load_file(RESNET50.weights()))
    mean, deviation = (np.float32(net.pretrained_cfg[name]) for name in ("mean", "std"))
    images = torch.tensor((pixels / np.float32(255) - mean) / deviation).permute(0, 3, 1, 2)
    with torch.no_grad():
        maps = net.forward_features(images)
        assert net.forward_head(maps)[0].argmax() in range(281, 286)  # ImageNet's cats
        return net.forward_head(maps, pre_logits=True)


def least_cosine(features, reference):
    return torch.cosine_similarity(torch.tensor(features), reference).min()


@pytest.mark.parametrize("bfloat16", [False, True])
def test_the_cpu_engine_agrees_with_pytorch(bfloat16, pixels, reference):
    if bfloat16 and not has_bfloat16():
        pytest.skip("this processor has no bfloat16")
    engine = CpuEngine(RESNET50, bfloat16=bfloat16)
    features = engine(pixels)
    assert features.shape == (4, 2048)
    assert least_cosine(features, reference) > 0.999
    assert np.array_equal(engine(pixels[2:3]), features[2:3])


@pytest.mark.skipif(not has_bfloat16(), reason="this processor has no bfloat16")
def test_threads_that_begin_in_openvino_together_all_finish():
    """They are made to meet at the call whose first use is unsafe."""
    script = """
import contextlib, numpy, threading
from concurrent.futures import ThreadPoolExecutor
from groupcap.encoders import encoder, engines
kind, together = engines.import_openvino().Type, threading.Barrier(4, timeout=3)
def to_dtype(self, usual=kind.to_dtype):
    with contextlib.suppress(threading.BrokenBarrierError):
        together.wait()
    return usual(self)
kind.to_dtype = to_dtype
engine, photos = engines.CpuEngine(encoder.RESNET50), numpy.zeros((4, 1, 224, 224, 3), "uint8")
print(len(list(ThreadPoolExecutor(4).map(engine, photos))))"""
    assert subprocess.check_output([sys.executable, "-c", script], timeout=120) == b"4\n"


def test_half_precision_agrees_with_pytorch(pixels, reference):
    device = "cuda" if torch.cuda.is_available() else "cpu"
    engine = HalfEngine(build_backbone(RESNET50, RESNET50.weights()), device)
    assert least_cosine(engine(pixels[:1]), reference[:1]) > 0.999


def test_a_batch_that_runs_out_of_memory_is_halved_for_good():
    sizes = []

    class Small(torch.nn.Module):
        def forward(self, batch):
            sizes.append(len(batch))
            if len(batch) > 3:
                raise torch.OutOfMemoryError
            return batch.flatten(1)

    engine, pixels = HalfEngine(Small(), "cpu"), np.arange(10, dtype=np.uint8).reshape(10, 1)
    assert np.array_equal(engine(pixels), pixels)
    assert np.array_equal(engine(pixels[:3]), pixels[:3])
    assert sizes == [10, 5, 2, 2, 2, 2, 2, 2, 1]


def test_siglip_agrees_with_transformers_on_every_engine(pixels):
    SIGLIP.download("config.json")
    net = transformers.SiglipVisionModel.from_pretrained(SIGLIP.weights().parent)
    with torch.no_grad():
        images = torch.tensor(pixels[:2]).permute(0, 3, 1, 2) / 127.5 - 1
        reference = net(images).pooler_output
    assert least_cosine(CpuEngine(SIGLIP, bfloat16=False)(pixels[:2]), reference) > 0.9999
    assert least_cosine(CpuEngine(SIGLIP)(pixels[:2]), reference) > 0.995  # perhaps in bfloat16
    device = "cuda" if torch.cuda.is_available() else "cpu"
    half = HalfEngine(build_backbone(SIGLIP, SIGLIP.weights()), device)
    assert least_cosine(half(pixels[:1]), reference[:1]) > 0.999


@pytest.mark.parametrize(("encoder", "least"), [(RESNET50, 0.98), (SIGLIP, 0.99)], ids=["r", "s"])
def test_int8_is_close_to_float_and_the_same_every_time(encoder, least, pixels):
    engine = CpuEngine(encoder.at("int8"))
    features, floats = engine(pixels), torch.tensor(CpuEngine(encoder)(pixels))
    assert least < least_cosine(features, floats) < 0.9999
    assert np.allclose(np.linalg.norm(features, axis=1), floats.norm(dim=1), rtol=0.1)
    assert np.array_equal(CpuEngine(encoder.at("int8"))(pixels[::-1]), features[::-1])
    assert np.isfinite(engine(np.stack([0 * pixels[0], 0 * pixels[0] + 255]))).all()


@pytest.mark.parametrize(("speed", "least"), [("balanced", 0.96), ("fastest", 0.87)])
def test_merging_stays_near_the_whole_model_and_is_the_same_every_time(speed, least, pixels):
    features = CpuEngine(SIGLIP.at(speed))(pixels)
    assert (
        least < least_cosine(features, torch.tensor(CpuEngine(SIGLIP.at("int8"))(pixels))) < 0.999
    )
    assert np.array_equal(CpuEngine(SIGLIP.at(speed))(pixels[::-1]), features[::-1])
    blanks = np.stack([0 * pixels[0], 0 * pixels[0] + 255])
    assert np.isfinite(CpuEngine(SIGLIP.at(speed))(blanks)).all()


@pytest.mark.parametrize(("speed", "least"), [("balanced", 0.985), ("fastest", 0.95)])
def test_a_gpus_features_agree_with_those_that_a_cpu_job_stores(speed, least, pixels):
    encoder = SIGLIP.at(speed)
    backbone = build_backbone(encoder, SIGLIP.weights())
    if torch.cuda.is_available():
        features = torch.tensor(HalfEngine(backbone, "cuda")(pixels))
    else:  # where half precision is slow
        features = backbone(torch.tensor(pixels))
    assert least_cosine(CpuEngine(encoder)(pixels), features) > least


def test_a_gpu_merges_as_a_cpu_does(pixels, monkeypatch):
    """In float32, where rounding does not change which tokens are merged."""
    monkeypatch.setattr(type(SIGLIP), "precision", "float")
    encoder, weights = SIGLIP.at("fastest"), SIGLIP.weights()
    values = pixels[:1]
    for part in (siglip.stem, siglip.trunk):
        session = onnxruntime.InferenceSession(part(encoder, weights).SerializeToString())
        values = session.run(None, {"input": values})[0]
    batch = build_backbone(encoder, weights)(torch.tensor(pixels[1::-1].copy()))
    assert least_cosine(values, batch[1:]) > 0.9999


def test_a_first_run_says_what_it_downloads_and_converts(tmp_path):
    script = """
import logging, groupcap.encoders.conversion as c
logging.getLogger("groupcap").setLevel("INFO")
logging.basicConfig(format="%(message)s")
c.converted(c.RESNET50.at("int8"))"""
    env = os.environ | {"GROUPCAP_CACHE": str(tmp_path), "HF_HUB_CACHE": str(tmp_path / "hub")}
    said = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
    assert re.search(r"(?s)fetching timm/resnet50.*downloading 103 MB.*converting", said.stderr)


def test_a_node_converts_once_and_gets_the_same_file_as_any_other(tmp_path, monkeypatch):
    usual = conversion.converted(encoder := RESNET50.at("int8"))
    monkeypatch.setenv("GROUPCAP_CACHE", str(tmp_path))
    fresh = conversion.converted(encoder)
    assert fresh[0].read_bytes() == usual[0].read_bytes()
    fresh[0].unlink()  # as a cleaner of caches would
    assert conversion.converted(encoder)[0].read_bytes() == usual[0].read_bytes()
    monkeypatch.setattr(conversion, "_built", None)
    assert conversion.converted(encoder) == fresh != usual


def test_a_cache_that_is_damaged_or_out_of_reach_is_named(tmp_path, monkeypatch):
    encoder = RESNET50.at("int8")
    (whole,) = conversion.converted(encoder)
    (graph := tmp_path.joinpath(*whole.parts[-3:])).parent.mkdir(parents=True)
    graph.write_bytes(whole.read_bytes()[:1000])
    monkeypatch.setenv("GROUPCAP_CACHE", str(tmp_path))
    with pytest.raises(RunError, match=f"cannot load {graph}; delete it"):
        CpuEngine(encoder)
    monkeypatch.setenv("GROUPCAP_CACHE", str(graph))
    with pytest.raises(RunError, match="Not a directory; GROUPCAP_CACHE"):
        CpuEngine(encoder)


def test_other_weights_are_refused():
    other = dataclasses.replace(RESNET50, sha256="0" * 64)
    assert other.fingerprint != RESNET50.fingerprint
    with pytest.raises(RunError, match=f"its SHA-256 is {RESNET50.sha256}"):
        other.weights()


def test_the_fingerprint_is_the_one_that_stores_and_models_hold():
    assert RESNET50.fingerprint == "02430fdc9644dd4a"
    assert SIGLIP.fingerprint == "b64f4be56921f870"
    assert SIGLIP.at("int8").label == "siglip-b64f4be56921f870-int8"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="OpenVINO is installed only there")
def test_importing_openvino_loads_no_telemetry():
    script = """
import sys
sys.modules["openvino_telemetry"] = None  # so that a regression fails without sending anything
from groupcap.privacy import import_openvino
import_openvino()
print([name for name in sys.modules if name.startswith("openvino.tools.ovc")])"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
