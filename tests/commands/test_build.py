import json
from pathlib import Path

import pytest
from support.samples import COLOURS, side_table

import groupcap
from groupcap.commands import parse


def test_groups_are_made_of_readable_images_only(built):
    assert (built.images, built.failed) == (162, 2)
    assert built.corpus == {"images": 160, "captions": 160, "average_length": 3.0}
    assert (built.groups["phrases"], built.phrase_types["Adj-Obj"]) == (4, built.groups["size"])
    failures = {row["image"]: row["reason"] for row in side_table(built.out, "_failures")}
    assert failures == {"broken.jpg": "not_an_image", "absent.jpg": "not_found"}
    for line in Path(built.out, "train.jsonl").read_text().splitlines():
        group = json.loads(line)
        targets, references = (
            [Path(address).name.split("-")[0] for address in group[side]]
            for side in ("targets", "references")
        )
        assert [f"{colour} ball" for colour in targets] == [group["caption"]] * 5
        assert len(references) == 15
        assert set(references) <= set(COLOURS) - set(targets)


def test_a_web_corpus_is_built_with_30_percent_of_its_links_dead(in_process, corpus, web, tmp_path):
    rows = []
    for colour in COLOURS:
        for number in range(40):
            name = f"{colour}-{number}.jpg"
            if number % 10 >= 3:
                web.routes[f"/{name}"] = (corpus / name).read_bytes()
            rows.append(f"A {colour} ball.\t{web.url}/{name}\n")
    (table := tmp_path / "captions.tsv").write_text("".join(rows))
    summary = groupcap.build(table, out=tmp_path / "out", held_out=0.2, allow_hosts=["127.0.0.1"])
    assert (summary.images, summary.failures) == (160, {"not_found": 48})
    assert (summary.corpus["images"], summary.groups["phrases"]) == (112, 4)


def test_the_order_of_the_corpus_changes_nothing(built, corpus, tmp_path, prefix):
    header, *rows = (corpus / "captions.csv").read_text().splitlines()
    (tmp_path / "reversed.csv").write_text("\n".join([header, *reversed(rows)]))
    again = groupcap.build(tmp_path / "reversed.csv", images=corpus, out=prefix, held_out=0.2)
    assert (again.fingerprint, again.embedded) == (built.fingerprint, 0)


def test_a_corpus_too_small_for_a_group_says_what_a_group_needs(built, corpus, tmp_path):
    (tmp_path / "few.csv").write_text("image,caption\nred-1.jpg,A red ball.\nred-2.jpg,\n")
    with pytest.raises(
        groupcap.InputError, match=r"2 readable .* of 5 .* 'red ball', is said of 1 image,"
    ):
        groupcap.build(tmp_path / "few.csv", images=corpus, out=tmp_path / "out")


def test_parsing_on_ray_keeps_the_order(cluster, monkeypatch):
    captions = [f"A {colour} dog in the snow." for colour in ("black", "white", "brown")] * 3
    here = list(groupcap.parse(captions))
    monkeypatch.setattr(parse, "_WORTH_A_CLUSTER", 0)
    monkeypatch.setattr(parse, "_BLOCK", 2)
    assert list(groupcap.parse(captions)) == here
    assert "brown dog in snow" in here[-1].phrases
