import csv
import json
from pathlib import Path

import pytest
from support.albums import stocked_groups
from support.nights import read_output

import groupcap
from groupcap.results.single_file import _cell
from groupcap.storage import files


@pytest.fixture
def caption(tmp_path, monkeypatch):
    monkeypatch.setattr("groupcap.job.job.is_cluster_given", lambda: False)
    monkeypatch.setattr("groupcap.runtime.cluster.connected", None)  # a few groups need no Ray
    groups = stocked_groups(tmp_path, **{"@own": -3, "ratio": float("nan")})
    return lambda out: groupcap.caption(groups, out=out, store=tmp_path / "store")


def test_one_file_has_the_rows_of_the_table(caption, folder, tmp_path):
    table = read_output(caption(tmp_path / "out").out).to_pylist()
    for _ in range(2):  # it replaces its own file
        summary = caption(f"{folder}/titles.jsonl")
        caption(f"{folder}/titles.csv")
    assert (summary.out, "report" in str(summary)) == (f"{folder}/titles.jsonl", False)
    assert sorted(entry.path for entry in files.walk(folder)) == ["titles.csv", "titles.jsonl"]
    lines = files.read(summary.out).splitlines()
    assert [json.loads(line) for line in lines] == [row | {"ratio": None} for row in table]

    rows = list(csv.DictReader(files.read(f"{folder}/titles.csv").decode().splitlines()))
    assert [row["caption"] for row in rows] == [row["caption"] or "" for row in table]
    assert json.loads(rows[0]["alternatives"]) == table[0]["alternatives"]
    assert (rows[0]["group_id"], rows[2]["group_id"], rows[0]["'@own"]) == ("Café", "'=1+1", "-3")


@pytest.mark.parametrize(
    "text", ["=A1", "+1", "-1", "@SUM(A1)", "\t=A1", "\r=A1", "  =A1", "\uff1dA1"]
)
def test_no_cell_becomes_a_formula(text):
    assert _cell(text) == f"'{text}"


def test_a_file_that_it_did_not_write_is_kept(caption, tmp_path):
    before = Path(tmp_path, "groups.jsonl").read_bytes()
    with pytest.raises(groupcap.InputError, match="this command did not write it"):
        caption(tmp_path / "groups.jsonl")
    assert Path(tmp_path, "groups.jsonl").read_bytes() == before
