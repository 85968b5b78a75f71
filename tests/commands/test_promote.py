import sqlite3
from contextlib import closing

import pytest
from support.samples import write_jsonl

import groupcap
from groupcap import home, registry
from groupcap.registry.client import connect


def test_only_a_version_that_is_no_worse_becomes_champion(trained, corpus, tmp_path):
    (tmp_path / "barred").write_text("red\n")
    groupcap.register(trained.model, "contest")
    groupcap.register(trained.model, "contest", barred=tmp_path / "barred")
    good, worse = "models:/contest/1", "models:/contest/2"
    rows = [
        {"group_id": c, "targets": [f"{c}-1.jpg"], "caption": f"{c} ball"} for c in ("red", "blue")
    ]
    options = {"on": write_jsonl(tmp_path / "groups", rows), "images": corpus}

    def aliases():
        return registry.champion_of("contest"), registry.previous_of("contest")

    assert groupcap.promote("contest", 1).promoted
    with pytest.raises(groupcap.InputError, match="--on must name labelled groups"):
        groupcap.promote("contest", 2)
    with pytest.raises(groupcap.InputError, match="no previous champion"):
        groupcap.rollback("contest")

    lone = options | {"on": write_jsonl(tmp_path / "one", rows[:1])}  # CIDEr needs several
    with pytest.raises(groupcap.InputError, match="both models score 0"):
        groupcap.promote("contest", 2, **lone)

    refused = groupcap.promote("contest", 2, metric="wer", **options)
    assert (refused.promoted, refused.champion, aliases()) == (False, good, (good, None))
    assert refused.scores[worse] > refused.scores[good] == 0

    assert groupcap.promote("contest", 2, metric="word_acc", tolerance=50, **options).promoted
    assert aliases() == (worse, good)
    assert groupcap.rollback("contest").champion == good
    assert aliases() == (good, worse)

    forced = groupcap.promote("contest", 2, metric="word_acc", force=True, **options)
    assert (forced.forced, aliases()) == (True, (worse, good))
    with connect() as client:
        note = client.get_model_version("contest", "2").tags["groupcap_forced"]
    assert f"in place of {good}; {worse} has word_acc" in note
    assert not groupcap.promote("contest", 1, metric="word_acc", force=True, **options).forced
    assert groupcap.promote("contest", 2, force=True).forced

    with pytest.raises(groupcap.RunError, match="became the champion meanwhile"):
        registry.crown("contest", worse, in_place_of=None)
    with pytest.raises(groupcap.InputError, match="is not in the registry"):
        groupcap.promote("contest", 3, **options)
    with pytest.raises(groupcap.InputError, match="there is no model absent"):
        groupcap.rollback("absent")


@pytest.mark.parametrize(
    "refused",
    [
        "UPDATE ON registered_model_aliases WHEN new.alias = 'champion'",
        "INSERT ON registered_model_aliases WHEN new.alias = 'previous'",
        "INSERT ON model_version_tags",
    ],
)
def test_a_forced_promotion_that_fails_changes_nothing(refused, two_versions):
    name, database = two_versions
    database.execute(f"CREATE TRIGGER fault BEFORE {refused} BEGIN SELECT RAISE(FAIL, 'no'); END")
    try:
        with pytest.raises(groupcap.RunError):
            groupcap.promote(name, 2, force=True)
    finally:
        database.execute("DROP TRIGGER fault")
    with connect() as client:
        assert client.get_model_version(name, "2").tags == {}
    assert (registry.champion_of(name), registry.previous_of(name)) == (f"models:/{name}/1", None)


@pytest.fixture(scope="module")
def two_versions():
    for _ in range(2):
        groupcap.register("lexicon", "forced")
    groupcap.promote("forced", 1)
    with closing(sqlite3.connect(home.data_dir() / "mlflow.db", isolation_level=None)) as database:
        yield "forced", database
