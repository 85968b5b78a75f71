import json
import os
from dataclasses import asdict

import pyarrow.parquet as pq
import pytest
from support.nights import read_output
from support.samples import COLOURS, ball, photo, run_command, side_table, write_jsonl

import groupcap
from groupcap.groups import ADDED_SCHEMA, CAPTION_SCHEMA, RESULT_SCHEMA
from groupcap.storage import files
from groupcap.training.scores import metrics

pytestmark = pytest.mark.usefixtures("in_process")

GROUPS = [
    {
        "group_id": "reds",
        "targets": ["red-1.jpg", "red-2.jpg", "broken.jpg"],
        "references": ["blue-1.jpg", "absent.jpg"],
        "caption": "red ball",
        "owner": {"id": 7},
    },
    {"group_id": "alone", "targets": ["blue-1.jpg"]},
    {"group_id": "lost", "targets": ["absent.jpg"], "caption": "green ball"},
]


def test_the_output_is_one_row_a_group_with_its_side_files(trained, corpus, folder, tmp_path):
    groups = write_jsonl(tmp_path / "groups.jsonl", GROUPS)
    summary = groupcap.caption(groups, images=corpus, model=trained.model, out=folder)
    table = read_output(folder)
    assert table.column_names == [*CAPTION_SCHEMA.names, "label", "owner", *ADDED_SCHEMA.names]
    columns = ["group_id", "caption", "n_targets", "n_references", "label", "owner"]
    assert [tuple(row.values()) for row in table.select(columns).to_pylist()] == [
        ("reds", "red ball", 2, 1, "red ball", {"id": 7}),
        ("alone", "blue ball", 1, 0, None, None),
        ("lost", None, 0, 0, "green ball", None),
    ]
    reds, _, lost = table.to_pylist()
    assert reds["cover"] in ("red-1.jpg", "red-2.jpg")
    assert len({reds["caption"], *reds["alternatives"]}) == 3
    assert 0 < reds["confidence"] <= 1
    assert (lost["status"], lost["cover"], lost["model"]) == ("no_images", None, "models:/balls/1")
    assert [row["image"] for row in side_table(folder, "_failures")] == ["broken.jpg", "absent.jpg"]
    assert (summary.images, summary.embedded, summary.cached, summary.failed) == (5, 0, 3, 2)
    assert json.loads(files.read(f"{folder}/_run.json")) == asdict(summary)
    assert files.exists(f"{folder}/_SUCCESS")


def test_row_order_and_the_number_of_workers_change_nothing(trained, corpus, tmp_path):
    names = [f"{colour}-{number}.jpg" for number in range(40) for colour in COLOURS]
    groups = [
        {
            "group_id": f"{n:04}",
            "targets": names[n % 150 :][: 1 + n % 7],
            "references": names[: n % 17],
        }
        for n in range(1100)
    ]
    backwards = [group | {"targets": group["targets"][::-1]} for group in groups[300::-1]]
    results = []
    for rows in (groups, backwards):  # three blocks on two workers, then one block, to one folder
        source = write_jsonl(tmp_path / "groups.jsonl", rows)
        groupcap.caption(source, images=corpus, model=trained.model, out=tmp_path / "out")
        results.append(pq.read_table(tmp_path / "out").to_pylist())
    assert len(results[0]) == 1100
    assert results[1] == results[0][300::-1]


def test_no_groups_give_an_empty_table_with_the_usual_columns(trained, tmp_path):
    (tmp_path / "g").write_text("group_id,image,role\n")
    groupcap.caption(tmp_path / "g", model=trained.model, out=tmp_path / "out")
    assert pq.read_table(tmp_path / "out") == RESULT_SCHEMA.empty_table()


def test_evaluate_scores_the_labelled_groups(trained, corpus, tmp_path):
    summary = groupcap.evaluate(
        write_jsonl(tmp_path / "g", GROUPS), images=corpus, model=trained.model
    )
    assert (summary.groups, summary.unlabelled) == (2, 1)
    assert (summary.scores["word_acc"], summary.scores["wer"]) == (50, 1)
    if metrics.why_unavailable():
        assert "meteor is left out" in str(summary)
    else:
        assert 0.2 < summary.scores["meteor"] < 0.8


@pytest.mark.parametrize("options", [[], ["--workers", "1"]])
def test_with_nothing_set_a_command_is_quiet_and_leaves_the_home_alone(
    options, model_folder, tmp_path
):
    (tmp_path / "new.jpg").write_bytes(ball("yellow", seed=99 + len(options)))
    groups = write_jsonl(tmp_path / "groups.jsonl", [{"group_id": "new", "targets": ["new.jpg"]}])
    arguments = [groups, "--model", model_folder, "--out", tmp_path / "out", *options]
    (home := tmp_path / "home").mkdir()
    env = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    result = run_command("caption", *arguments, "--json", env=env | {"HOME": str(home)})
    assert result.stderr.splitlines() == ["starting Ray"] * bool(options) + [
        "embedding 1 image",
        "captioning 1 group",
    ]
    assert json.loads(result.stdout)["examples"] == {"new": "yellow ball"}
    assert list(home.iterdir()) == []


@pytest.mark.parametrize("job", ["caption", pytest.param("nightly", marks=pytest.mark.slow)])
def test_photos_unlike_the_training_data_go_to_the_fallback(trained, corpus, tmp_path, job):
    crop = {"caption": 7, "nightly": 8}[job]  # so that each is new to the store
    (tmp_path / "cat.jpg").write_bytes(photo("chelsea.png", crop))
    cats = {
        "group_id": "cats",
        "targets": [str(tmp_path / "cat.jpg"), "absent.jpg"],
        "kind": "pets",
    }
    groups = write_jsonl(tmp_path / "groups.jsonl", [GROUPS[0], cats, GROUPS[2]])
    options = {"images": corpus, "model": trained.model, "out": tmp_path / "out"}
    summary = getattr(groupcap, job)(groups, fallback="lexicon", **options)
    reds, cats, lost = read_output(summary.out).to_pylist()
    assert (reds["caption"], reds["model"], lost["model"]) == ("red ball", *[trained.model] * 2)
    assert ("cat" in cats["caption"], cats["model"][:8], cats["kind"]) == (True, "lexicon@", "pets")
    counts = {"groups": 1, "images": 1, "embedded": 1, "cached": 0, "failed": 0}
    assert summary.fallback == {"model": cats["model"], **counts}


def test_explain_looks_inside_a_trained_model(model_folder, corpus):
    targets = [corpus / name for name in ("red-1.jpg", "absent.jpg", "red-2.jpg")]
    found = groupcap.explain(targets, [corpus / "blue-1.jpg"], model=model_folder)
    assert (found.caption, found.targets) == ("red ball", [str(targets[0]), str(targets[2])])
    assert "ball" in found.from_group and "ball" in found.from_contrast
    assert [sum(row) for row in found.attention] == pytest.approx([1, 1])
    with pytest.raises(groupcap.InputError, match="is a lexicon"):
        groupcap.explain(targets, model="lexicon")
