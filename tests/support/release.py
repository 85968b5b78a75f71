"""Record what a release stores and offers, for `test_releases.py` to hold later ones to.

PYTHONPATH=.:tests python -m support.release
"""

import argparse
import dataclasses
import inspect
import json
import os
import shutil
import tempfile
from pathlib import Path

import boto3
from PIL import Image, ImageOps
from support.libraries import COMPUTER, ROME, tagged
from support.nights import stock
from support.recipes import PRESETS, TINY
from support.samples import write_jsonl

import groupcap
from cluster.local import servers
from groupcap import cli, summaries
from groupcap.captioners.direct import Description, LoadedModel
from groupcap.encoders.encoder import SIGLIP
from groupcap.groups import RESULT_SCHEMA
from groupcap.registry.pyfunc import SIGNATURE
from groupcap.review.notebook import CaptionResult
from groupcap.storage import files
from groupcap.store.table import FeatureStore
from groupcap.training.data import TrainingData
from groupcap.training.dataset.folder import Dataset
from groupcap.training.learner import Learner, Placement

RELEASES = Path(__file__).parents[1] / "releases"
DATE = "2026-03-02"
DECIDED = "Our new computer"


def commands():
    actions = cli._parser()._actions
    return next(a.choices for a in actions if isinstance(a, argparse._SubParsersAction))


def surface():
    """Every public name, argument, flag and field of a summary."""
    names = set(groupcap.__all__)
    for name in filter(str.islower, groupcap.__all__):
        for n, each in enumerate(inspect.signature(getattr(groupcap, name)).parameters.values()):
            names.add(f"{name}({'' if each.kind is each.KEYWORD_ONLY else f'{n}:'}{each.name})")
    for name, command in commands().items():
        names |= {f"{name} {flag}" for each in command._actions for flag in each.option_strings}
    for name, record in inspect.getmembers(summaries, dataclasses.is_dataclass):
        names |= {f"{name}.{field.name}" for field in dataclasses.fields(record)}
    for record in (Description, LoadedModel, CaptionResult):
        members = [*vars(record), *vars(record).get("__annotations__", ())]
        names |= {f"{record.__name__}.{name}" for name in members if name[0] != "_"}
    names |= {f"describe({name})" for name in inspect.signature(LoadedModel.describe).parameters}
    names |= {f"column {name}" for name in RESULT_SCHEMA.names}
    for side in (SIGNATURE.inputs, SIGNATURE.outputs):
        names |= {f"predict {name}" for name in side.input_names()}
    return names


def record(folder):
    photos = [f"s3://photos/{number}" for number in range(24)]
    labels = ["red ball", "dog in snow", "cat"]
    rows = [
        {"group_id": n, "targets": photos[n::8], "references": photos[:4], "caption": labels[n % 3]}
        for n in range(8)
    ]
    groups, store = write_jsonl(folder / "groups.jsonl", rows), folder / "store"
    stock(store, photos)
    built = groupcap.build(
        groups, out=folder / "dataset", store=store, encoder="siglip", held_out=0
    )
    data = TrainingData.load(Dataset.read(built.out), FeatureStore(store, SIGLIP))
    (learner := Learner(data, PRESETS[TINY], Placement())).run_epoch()
    learner.run_epoch()
    learner.finish(SIGLIP)[0].write(f"{folder}/model")
    groupcap.nightly(groups, out=folder / "nights", date=DATE, model=folder / "model", store=store)
    record_albums(folder)
    (folder / "surface.json").write_text(json.dumps(sorted(surface()), indent=0))


def upload_album():
    photos = [*COMPUTER, *(ImageOps.mirror(Image.open(each)) for each in COMPUTER)]
    images = [f"s3://photos/album/{number}.jpg" for number in range(len(photos))]
    for image, photo in zip(images, photos, strict=True):
        files.write(image, tagged(photo, "2025-07-14 10:00", ROME))
    return images


def record_albums(folder):
    """A night of real photos at the default speed, and an output with a decision."""
    os.environ.update(servers.loopback_settings(port := servers.free_port(), "test-secret"))
    with servers.s3_server(port):
        boto3.client("s3").create_bucket(Bucket="photos")
        rows = [{"album": "a", "image": image, "version": 1} for image in upload_album()]
        table = write_jsonl(folder / "albums.jsonl", rows)
        store = folder / "album store"
        groupcap.nightly(table, out=folder / "titles", date=DATE, store=store)
        keep = write_jsonl(folder / "keep.jsonl", [{"group_id": "a", "title": DECIDED}])
        groupcap.caption(table, out=folder / "decided", store=store, keep=keep)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work:
        os.environ["GROUPCAP_HOME"] = f"{work}/home"
        record(Path(work, "release"))
        shutil.make_archive(f"{RELEASES}/{groupcap.__version__}", "zip", f"{work}/release")
