"""`load` and frames give what the batch job gives."""

import base64
import io
import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import ray.data
from PIL import Image, ImageSequence
from support.albums import HOSTILE, stocked_groups
from support.libraries import BAKING, COMPUTER, PENS
from support.nights import read_output, rows_by_id
from support.samples import write_jsonl

import groupcap
from cluster.local.servers import ROOT

pytestmark = pytest.mark.usefixtures("in_process")

TARGETS, REFERENCES = BAKING[:3], [PENS[0], COMPUTER[0]]
FIELDS = ["caption", "confidence", "alternatives", "status", "cover", "themes", "n_references"]


@pytest.fixture(scope="module")
def model():
    return groupcap.load(speed="balanced")


def test_describe_gives_the_batch_jobs_row_with_and_without_a_query(model, tmp_path):
    group = {"targets": [*map(str, TARGETS)], "references": [*map(str, REFERENCES)]}
    rows = [group | {"group_id": "plain"}, group | {"group_id": "query", "refines": "Food"}]
    out = groupcap.caption(write_jsonl(tmp_path / "g", rows), store=tmp_path / "store").out
    for row, query in zip(rows_by_id(out).values(), (None, "Food"), strict=True):
        said = model.describe(TARGETS, REFERENCES, query)
        assert {name: getattr(said, name) for name in FIELDS} == {n: row[n] for n in FIELDS}
    assert "Food" in said.caption


def test_embed_gives_a_row_for_each_photo_or_names_the_one_that_fails(model):
    features = model.embed([TARGETS[0], TARGETS[1], TARGETS[0].read_bytes()])
    assert (features.shape, features.dtype) == ((3, 768), np.float32)
    assert (features[0] == features[2]).all()
    assert (features[0] != features[1]).any()
    assert model.embed([]).shape == (0, 768)
    with pytest.raises(groupcap.InputError, match=r"images\[1\] cannot be read"):
        model.embed([TARGETS[0], b"no picture"])


def test_bytes_and_pictures_are_as_good_as_paths_and_are_encoded_once(model, monkeypatch):
    expected = model.describe(TARGETS, REFERENCES)
    kinds = [
        [path.read_bytes() for path in TARGETS],
        [Image.open(path) for path in TARGETS],
        [np.asarray(Image.open(path)) for path in TARGETS],
        [io.BytesIO(path.read_bytes()) for path in TARGETS],
        [Image.open(io.BytesIO(path.read_bytes())).convert("RGBA") for path in TARGETS],
    ]
    for targets in kinds:
        said = model.describe(targets, REFERENCES)
        assert (said.caption, said.confidence) == (expected.caption, expected.confidence)
        assert said.cover is targets[[*map(str, TARGETS)].index(expected.cover)]
    monkeypatch.setattr(model._photos, "_encoded", None)
    assert {model.describe(each, REFERENCES).caption for each in kinds} == {expected.caption}


def test_a_photo_that_has_changed_is_looked_at_again(model, tmp_path):
    (path := tmp_path / "a.jpg").write_bytes(BAKING[0].read_bytes())
    picture = Image.open(BAKING[0]).convert("RGB")
    before = [model.describe([each]).caption for each in (path, picture)]
    path.write_bytes(COMPUTER[0].read_bytes())
    picture.paste(Image.open(COMPUTER[0]).resize(picture.size))
    assert not {model.describe([each]).caption for each in (path, picture)} & {*before}


def scans():
    """Five pages that differ in one small mark, and have files of one size."""
    for number in range(5):
        (page := Image.new("L", (960, 960), "white")).putpixel((number, 0), 0)
        yield page


def test_photos_that_differ_at_all_are_told_apart(model, tmp_path):
    def in_one_array():
        array = np.empty((960, 960), np.uint8)
        for page in scans():
            array[:] = page
            yield array

    def under_one_name():
        for page in scans():
            (tmp_path / "scan.png").unlink(missing_ok=True)
            page.save(tmp_path / "scan.png")
            yield Image.open(tmp_path / "scan.png")

    first, *others = scans()
    first.save(tmp_path / "pages.tiff", save_all=True, append_images=others)
    with Image.open(tmp_path / "pages.tiff") as pages:
        kinds = [[*scans()], in_one_array(), [*under_one_name()], ImageSequence.Iterator(pages)]
        assert [model.describe(each).n_targets for each in kinds] == [5] * 4
    assert model.describe([first, first.copy(), first]).n_targets == 1


def test_an_address_is_known_by_what_it_now_holds(web, tmp_path):
    model = groupcap.load(speed="balanced", allow_hosts=["127.0.0.1"])
    captions, path = [], tmp_path / "a.bmp"
    for number, source in enumerate([BAKING[0], COMPUTER[0]]):
        Image.open(source).resize((224, 224)).save(path)
        os.utime(path, (0, 0))
        web.routes["/a"] = web.routes[f"/a?sig={number}"] = path.read_bytes()
        captions.append([model.describe([each]).caption for each in (path, f"{web.url}/a")])
    assert not {*captions[0]} & {*captions[1]}
    said = model.describe([f"{web.url}/a?sig={number}" for number in (0, 1)])
    assert (said.n_targets, said.cover) == (2, f"{web.url}/a")


def test_long_texts_are_refused_unread(model):
    assert model.describe(TARGETS, query="red cap " * 32 + " " * 500).caption.count("red cap") == 32
    with pytest.raises(groupcap.InputError, match="query has 263 characters; the limit is 256"):
        model.describe(TARGETS, query="red cap " * 33)
    (failure,) = model.describe(["a./" * 3000]).failures
    assert (failure["image"], failure["reason"]) == ("targets[0]", "not_an_image")


def test_bad_photos_are_listed_and_bad_arguments_refused(model, web):
    said = model.describe([b"<html>", f"{web.url}/a.jpg", "absent.jpg"], REFERENCES)
    assert (said.caption, said.status, said.cover) == (None, "no_images", None)
    assert [each["reason"] for each in said.failures] == ["not_an_image", "blocked", "not_found"]
    assert model.describe([]).status == "no_images"
    cut = base64.urlsafe_b64encode(TARGETS[0].read_bytes()).decode()[:5001]
    said = model.describe([cut, Image.new("RGB", (0, 0))], query=float("nan"))
    assert [each["image"] for each in said.failures] == ["targets[0]", "targets[1]"]
    for targets in (TARGETS[0], pd.DataFrame({"image": TARGETS}), np.zeros((9, 9, 3), np.uint8)):
        with pytest.raises(groupcap.InputError, match="a list of images"):
            model.describe(targets)
    with pytest.raises(groupcap.InputError, match=r"references\[0\] should be a path"):
        model.describe(TARGETS, [7])


def test_a_loaded_model_can_be_sent_to_another_process(model):
    assert pickle.loads(pickle.dumps(model)).describe(TARGETS[:1]) == model.describe(TARGETS[:1])


def test_a_description_shows_its_photos_and_keeps_text_as_text(model):
    page = model.describe([*TARGETS, HOSTILE], REFERENCES)._repr_html_()
    assert (page.count('<img src="data:image/jpeg'), page.count("<img")) == (5, 5)
    assert "<script" not in page and "&lt;script" in page


def test_captioning_on_a_cpu_needs_neither_ray_nor_pytorch(model_folder, corpus, tmp_path):
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["ray", "torch", "timm", "transformers", "mlflow"]))
import groupcap
print(groupcap.load({str(model_folder)!r}).describe([{str(corpus / "red-1.jpg")!r}]))
print(*groupcap.caption({str(BAKING[0].parent)!r}, store={str(tmp_path)!r}).example_titles.values())
"""
    command = ["env", "-u", "RAY_ADDRESS", sys.executable, "-c", script]
    assert subprocess.check_output(command, cwd=ROOT, text=True) == "red ball\nBaked Goods\n"


@pytest.mark.parametrize("kind", ["pandas", "arrow", "polars", "ray"])
def test_a_frame_gives_the_rows_of_its_file(kind, request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = stocked_groups(tmp_path, shelf=3)
    expected = read_output(groupcap.caption(path, out="out", store="store").out)
    frame = pd.read_json(path, lines=True, dtype={"shelf": "Int64"})
    table = pa.Table.from_pandas(frame)
    if kind == "ray":
        request.getfixturevalue("cluster")
    convert = {"polars": pl.from_arrow, "ray": ray.data.from_arrow, "arrow": pa.table}
    source = frame.set_index("group_id") if kind == "pandas" else convert[kind](table)
    result = groupcap.caption(source, store="store")
    assert result.to_arrow().to_pylist() == expected.to_pylist()
    assert list(result.to_pandas()["group_id"]) == list(frame["group_id"])


def test_a_result_shows_its_photos(tmp_path):
    page = groupcap.caption(stocked_groups(tmp_path), store=tmp_path / "store")._repr_html_()
    assert (page.count('<img src="data:'), "<script" in page) == (12, False)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pd.DataFrame({"group_id": ["a", None], "targets": [[], []]}), "row 1: group_id is empty"),
        (pd.DataFrame({"album": ["a"], "link": ["b"]}), "the frame: there is no column image"),
        (pd.DataFrame({"album": ["a"], "image": [Image.new("L", (1, 1))]}), "the image itself"),
        (pd.Series(["a.jpg"]), "not Series"),
        ([{"album": "a"}], "or a table of pandas, Arrow, Polars or Ray Data; not list"),
    ],
)
def test_a_bad_frame_is_explained(frame, message):
    with pytest.raises(groupcap.InputError, match=message):
        groupcap.caption(frame)
