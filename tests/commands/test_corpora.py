"""`build` on catalogues, WebDataset shards and Parquet with images' bytes."""

import csv
import io
import json
import tarfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.samples import COLOURS

import groupcap
from groupcap.inputs.batches import Batch
from groupcap.inputs.products import products_in
from groupcap.storage import files
from groupcap.training.dataset.folder import Dataset

pytestmark = pytest.mark.usefixtures("in_process")

NAMES = [(colour, f"{colour}-{number}") for colour in COLOURS for number in range(12)]
PHRASES = {f"{colour} ball" for colour in COLOURS}


def build(source, out):
    """The `built` corpus has had these images embedded, under other addresses."""
    summary = groupcap.build(source, out=out, held_out=0)
    assert (summary.images, summary.embedded, summary.failed) == (len(NAMES), 0, 0)
    assert {pool.phrase for pool in Dataset.read(summary.out).pools["train"]} == PHRASES
    scored = groupcap.evaluate(f"{summary.out}/train.jsonl", model="models:/balls/1")
    assert (scored.failed, scored.scores["word_acc"]) == (0, 100)  # so its addresses are right
    return summary


def shard(uri, members):
    mode = "w" if uri.endswith(".tar") else "w:gz"
    with tarfile.open(fileobj=(content := io.BytesIO()), mode=mode) as archive:
        for name, data in members:
            (header := tarfile.TarInfo(name)).size = len(data)
            archive.addfile(header, io.BytesIO(data))
    files.write(uri, content.getvalue())
    return uri


def samples(corpus, names, as_json):
    for colour, name in names:
        caption = f"A {colour} ball."
        yield f"./{name}.jpg", (corpus / f"{name}.jpg").read_bytes()
        yield f"./._{name}.jpg", b"what a Mac adds"
        yield f"./{name}.json", json.dumps({"caption": caption if as_json else None}).encode()
        if not as_json:
            yield f"./{name}.txt", caption.encode("utf-8-sig")


def test_shards_are_read_in_place_from_a_folder_or_a_pattern(trained, corpus, folder, tmp_path):
    for number in range(2):
        shard(f"{folder}/{number:03}.tar", samples(corpus, NAMES[number::2], as_json=number))
    files.write(f"{folder}/000_stats.json", b"{}")
    whole = build(folder, tmp_path / "a")
    assert build(f"{folder}/{{000..001}}.tar", tmp_path / "b").fingerprint == whole.fingerprint
    assert not (tmp_path / "a/_images").exists()


def test_a_compressed_shard_is_copied_into_the_dataset(trained, corpus, tmp_path):
    build(shard(f"{tmp_path}/all.tar.gz", samples(corpus, NAMES, False)), tmp_path / "out")


@pytest.mark.parametrize("style", ["hugging face", "img2dataset"])
def test_parquet_may_hold_the_images(style, trained, corpus, tmp_path):
    contents = [(corpus / f"{name}.jpg").read_bytes() for _, name in NAMES]
    columns = {"text": [f"A {colour} ball." for colour, _ in NAMES]}
    if style == "hugging face":
        columns["image"] = [{"bytes": each, "path": "1.jpg"} for each in contents]
    else:
        columns |= {"url": ["http://127.0.0.1:9/gone.jpg"] * len(NAMES), "jpg": contents}
    pq.write_table(pa.table(columns), tmp_path / "train.parquet")
    first = build(tmp_path / "train.parquet", tmp_path / "out")
    assert build(tmp_path / "train.parquet", tmp_path / "out").fingerprint == first.fingerprint


@pytest.mark.parametrize(
    ("column", "cell"),
    [("Colour", "{}"), ("label", "{} ball"), ("attributes", "color: {}; size=5")],
)
def test_a_catalogue_needs_no_captions(column, cell, trained, corpus, tmp_path):
    rows = [(corpus / f"{name}.jpg", "Ball", cell.format(colour.title())) for colour, name in NAMES]
    with (table := tmp_path / "products.csv").open("w") as file:
        csv.writer(file).writerows([("image", "category", column), *rows])
    summary = build(table, tmp_path / "out")
    assert "training has only 8 groups of 4 phrases" in str(summary)
    assert "the test split has no group" in str(summary)


@pytest.mark.parametrize(
    ("columns", "attributes"),
    [
        (
            {"sleeve_length": "Long", "fit": "Slim Fit", "margin": "high"},
            ["long sleeve", "slim fit"],
        ),
        (
            {"attributes": '{"color": ["Navy Blue", "N/A"], "neck": "crew"}'},
            ["navy blue", "crew neck"],
        ),
        ({"attributes": [("material", "cotton"), ("pack", "3 for 2")]}, ["cotton"]),
        ({"tags": "striped|linen", "color": None}, ["striped", "linen"]),
    ],
)
def test_attributes_are_read_as_shops_write_them(columns, attributes):
    cells = {name: [cell] for name, cell in (columns | {"category": "Men > T-Shirt"}).items()}
    assert list(products_in(Batch("", cells, [1]))) == [("t-shirt", attributes)]


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ([("1.jpg", b"x"), ("2.jpg", b"x"), ("1.txt", b"a")], "no image has a caption next to it"),
        ([("1.jpg", b"x"), ("1.txt", "Café".encode("cp1252"))], "1.txt is not in UTF-8"),
        ([("1.jpg", b"x"), ("1.json", b"{")], "1.json is not JSON"),
    ],
)
def test_a_bad_shard_is_explained(members, message, tmp_path):
    with pytest.raises(groupcap.InputError, match=message):
        groupcap.build(shard(f"{tmp_path}/a.tar", members), out=tmp_path / "out")


def test_a_shard_that_was_cut_short_is_refused(corpus, tmp_path):
    whole = files.read(uri := shard(f"{tmp_path}/a.tar", samples(corpus, NAMES, False)))
    files.write(uri, whole[:1000])
    with pytest.raises(groupcap.InputError, match="cannot be read as a WebDataset shard"):
        groupcap.build(uri, out=tmp_path / "out")


def test_a_small_catalogue_has_smaller_groups_in_every_split(corpus, tmp_path):
    rows = [(corpus / f"{name}.jpg", "ball", colour) for colour, name in NAMES]
    with (table := tmp_path / "products.csv").open("w") as file:
        csv.writer(file).writerows([("image", "category", "colour"), *rows])
    dataset = Dataset.read(groupcap.build(table, out=tmp_path / "out", held_out=0.25).out)
    assert all(len(each.targets) >= 2 for split in dataset.examples.values() for each in split)
    assert all(dataset.examples.values())
    assert not dataset.is_split_by_captions
