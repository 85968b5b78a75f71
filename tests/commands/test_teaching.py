"""From owners' decisions to a model that titles other owners' albums in their words."""

import json
from pathlib import Path

import pytest
from support import writer
from support.libraries import BAKING, COMPUTER, Library
from support.recipes import TINY

import groupcap
from groupcap import InputError
from groupcap.captioners.network.captioner import TrainedCaptioner
from groupcap.captioners.network.confidence import Calibration

TITLES = {"1": "Rig Night, July 2025", "2": "Kitchen Fun"}


def test_the_whole_loop(cluster, tmp_path, monkeypatch):
    library = Library(tmp_path)
    for owner in range(13):
        library.add(f"o{owner}/1", COMPUTER[:4], "2025-07-14")
        library.add(f"o{owner}/2", BAKING[:4], "2024-03-01")
    library.caption()
    options = {"store": library.store, "encoder": "siglip"}
    with pytest.raises(InputError, match="no titles to learn from"):
        groupcap.build(library.summary.out, out=tmp_path / "dataset", **options)

    kept = {f"o{owner}/{album}": title for owner in range(12) for album, title in TITLES.items()}
    rows = [{"group_id": id, "title": t} for id, t in (kept | {"o0/2": "Baking with Ann"}).items()]
    (keep := tmp_path / "kept.jsonl").write_text("\n".join(map(json.dumps, rows)))
    library.caption(keep=keep)
    built = groupcap.build(library.summary.out, out=tmp_path / "dataset", held_out=0.2, **options)
    splits = [
        [json.loads(line) for line in Path(built.out, f"{name}.jsonl").read_text().splitlines()]
        for name in ("train", "validation", "test")
    ]
    assert {group["caption"] for split in splits for group in split} == {"rig night", "kitchen fun"}
    owners = [{Path(group["targets"][0]).parts[-3] for group in split} for split in splits]
    assert all(owners)
    assert sum(map(len, owners)) == len(set.union(*owners)) == 12

    trained = groupcap.train(built.out, register="wording", preset=TINY, **options)
    assert trained.exact == {"model": 100, "lexicon": 0}
    groupcap.promote("wording", 1, on=f"{built.out}/test.jsonl", store=library.store)
    titled = library.caption(model="models:/wording@champion")
    assert titled["o12/1"]["suggested_title"] == "Rig Night, July 2025"

    # A weak network's threshold is low, so it may call a caption `ok` that it is 6% sure of.
    monkeypatch.setattr(TrainedCaptioner, "low_confidence", 0.05)
    monkeypatch.setattr(Calibration, "confidence", lambda _, known, *rest: 0.06 + 0 * known.alone)
    doubted = groupcap.caption(library.photos, store=library.store, model="models:/wording/1")
    row = doubted.to_pandas().set_index("group_id").loc["o12/1"]
    assert (row.caption, row.status) == ("rig night", "ok")
    assert "Computer" in row.suggested_title


def test_a_writers_titles_are_learnt_on_request_and_one_owners_words_never(in_process, tmp_path):
    library = Library(tmp_path)
    for owner in range(4):
        library.add(f"o{owner}/1", COMPUTER[:2], "2025-07-14")
    (keep := tmp_path / "kept.csv").write_text("group_id,title\no0/1,Rig for Ann\n")
    with writer.serving() as server:
        server.answer = lambda text: "Building a Gaming PC"
        library.caption(keep=keep, **server.options)
    options = {"store": library.store, "encoder": "siglip", "out": tmp_path / "set", "held_out": 0}
    with pytest.raises(InputError, match="no titles to learn from"):
        groupcap.build(library.out, **options)
    groupcap.build(library.out, writer_titles=True, **options)
    groups = map(json.loads, (tmp_path / "set/train.jsonl").read_text().splitlines())
    assert [group["caption"] for group in groups] == ["building gaming pc"] * 3
