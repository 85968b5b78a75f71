import csv
import json
import shutil
from pathlib import Path

import openpyxl
import pandas
import pytest
from support.albums import stocked_groups
from support.libraries import BAKING, COMPUTER, Library
from support.nights import read_output
from support.samples import write_jsonl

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
    assert summary.out == f"{folder}/titles.jsonl"
    assert sorted(entry.path for entry in files.children(folder)[0]) == [
        "titles.csv",
        "titles.jsonl",
    ]
    lines = files.read(summary.out).splitlines()
    assert [json.loads(line) for line in lines] == [row | {"ratio": None} for row in table]

    rows = list(csv.DictReader(files.read(f"{folder}/titles.csv").decode().splitlines()))
    assert [row["caption"] for row in rows] == [row["caption"] or "" for row in table]
    assert json.loads(rows[0]["alternatives"]) == table[0]["alternatives"]
    assert (rows[0]["group_id"], rows[2]["group_id"], rows[0]["'@own"]) == ("Café", "'=1+1", "-3")


@pytest.mark.parametrize(
    "text", ["=A1", "+1", "-1+1", "@SUM(A1)", "\t=A1", "\r=A1", "  =A1", "\uff1dA1"]
)
def test_no_cell_becomes_a_formula(text):
    assert _cell(text) == f"'{text}"


def test_a_file_that_it_did_not_write_is_kept(caption, tmp_path):
    before = Path(tmp_path, "groups.jsonl").read_bytes()
    with pytest.raises(groupcap.InputError, match="this command did not write it"):
        caption(tmp_path / "groups.jsonl")
    assert Path(tmp_path, "groups.jsonl").read_bytes() == before


READERS = {
    "xlsx": pandas.read_excel,
    "parquet": pandas.read_parquet,
    "json": pandas.read_json,
    "tsv": pandas.read_table,
}


@pytest.mark.parametrize("suffix", READERS)
def test_a_file_is_in_the_format_of_its_name(caption, tmp_path, suffix):
    for _ in range(2):
        summary = caption(tmp_path / f"titles.{suffix}")
    frame = READERS[suffix](summary.out)
    assert list(frame.caption.fillna("")) == list(summary.to_pandas().caption.fillna(""))
    assert (frame.group_id[2], summary.decided) == ("'" * (suffix == "tsv") + "=1+1", 0)


def test_a_format_that_cannot_be_written_is_refused(caption, tmp_path):
    with pytest.raises(groupcap.InputError, match=r"or a file ending in \.csv"):
        caption(tmp_path / "titles.ods")
    assert not (tmp_path / "titles.ods").exists()


@pytest.fixture
def library(tmp_path):
    def run(out="t.csv", **options):
        library.embed()
        library.summary = groupcap.caption(
            library.photos, out=tmp_path / out, store=library.store, **options
        )
        if out.endswith(".csv"):
            with (tmp_path / out).open(encoding="utf-8", newline="") as file:
                return {row["group_id"]: row for row in csv.DictReader(file)}
        return None

    (library := Library(tmp_path)).run = run
    return library


def save_as_a_spreadsheet(path, rows):
    """A German one, which writes dates and numbers in its own way."""

    def shown(name, cell):
        if name in ("group_id", "taken_from") and cell[:2] == "20":
            return f"{cell[8:10]}.{cell[5:7]}.{cell[:4]}{cell[10:16]}"
        return cell.replace(".", ",") if name == "confidence" else cell

    with path.open("w", encoding="cp1252", errors="replace", newline="") as file:
        names = list(dict.fromkeys(name for row in rows for name in row))
        (writer := csv.DictWriter(file, names, delimiter=";")).writeheader()
        writer.writerows({name: shown(name, cell) for name, cell in row.items()} for row in rows)


def test_what_is_typed_into_a_sheet_stays_with_its_photos(library, tmp_path):
    library.add("roll", BAKING[:3], "2025-07-14", start=60)
    (row,) = library.run(events=True).values()
    typed = {"suggested_title": "=Oma wird 90, schön", "place": "Garten", "printed": "-3"}
    save_as_a_spreadsheet(tmp_path / "t.csv", [row | typed, {"printed": "ask Sam"}])
    library.add("roll", COMPUTER[:3], "2025-07-14")
    for _ in range(2):
        rows = library.run(events=True)
        assert rows["2025-07-14"] == row | typed | {
            "groupcap_row": rows["2025-07-14"]["groupcap_row"],
            "suggested_title": "'=Oma wird 90, schön",
            "n_references": "3",
            "title_source": "owner",
            "title_confidence": "1.0",
            **{
                name: rows["2025-07-14"][name]
                for name in ("caption", "confidence", "alternatives", "title_alternatives")
            },
        }
        assert [each["printed"] for each in rows.values()] == ["-3", "", "ask Sam"]
    (decided,) = (tmp_path / ".t.csv.groupcap/_decisions").iterdir()
    assert len(decided.read_text().splitlines()) == len(typed)

    rows["2025-07-14"]["suggested_title"] = ""
    save_as_a_spreadsheet(tmp_path / "t.csv", list(rows.values()))
    assert "Oma" not in library.run(events=True)["2025-07-14"]["suggested_title"]


def test_edits_survive_in_a_sheet_that_has_lost_its_folder(library, tmp_path):
    library.add("a", BAKING[:2])
    library.add("b", COMPUTER[:2])
    rows = library.run()
    rows["a"] |= {"suggested_title": "Mine", "notes": "print"}
    save_as_a_spreadsheet(tmp_path / "t.csv", list(rows.values()))
    shutil.rmtree(tmp_path / ".t.csv.groupcap")  # as 0.2.0 left it
    assert library.run(exclude=["a"])["a"]["notes"] == "print"
    row = library.run()["a"]
    assert (row["suggested_title"], row["notes"], library.summary.decided) == ("Mine", "print", 1)


def test_a_workbook_keeps_its_edits_through_a_rename_and_its_other_sheets(library, tmp_path):
    library.add("a", BAKING[:2], "2025-07-14")
    library.run("t.xlsx")
    sheet = (book := openpyxl.load_workbook(path := tmp_path / "t.xlsx")).active
    sheet.cell(2, [cell.value for cell in sheet[1]].index("suggested_title") + 1, "初日の出")
    sheet.cell(1, sheet.max_column + 1, "copies").comment = openpyxl.comments.Comment("each", "")
    sheet.cell(2, sheet.max_column, 3)
    book.create_sheet("To do")["A1"] = "order prints"
    book.save(path)
    library.run("t.xlsx")
    shutil.move(f"{library.photos}/a", f"{library.photos}/b")
    library.run("t.xlsx")
    ours, theirs = pandas.read_excel(path, None).values()
    assert (*ours.group_id, *ours.suggested_title, *theirs) == ("b", "初日の出", "order prints")
    last = list(openpyxl.load_workbook(path).worksheets[0].columns)[-1]
    assert (last[0].comment.text, last[1].value, library.summary.decided) == ("each", 3, 1)


def test_a_copy_that_stayed_open_through_other_runs_gives_only_what_was_typed(library, tmp_path):
    library.add("Праздник", BAKING[:2])
    library.add("b", COMPUTER[:2])
    stale = library.run()
    keep = write_jsonl(tmp_path / "keep.jsonl", [{"group_id": "b", "title": "Kept"}])
    shutil.move(f"{library.photos}/Праздник", f"{library.photos}/c")
    library.add("b", COMPUTER[2:3], start=2)
    library.run(keep=keep)
    stale["Праздник"]["suggested_title"] = "Mamá"
    copy = stale["b"] | {"group_id": "To do", "suggested_title": "scan these"}
    save_as_a_spreadsheet(tmp_path / "t.csv", [*stale.values(), copy])
    rows = library.run()
    assert {id: row["suggested_title"] for id, row in rows.items()} == {
        "b": "Kept",
        "c": "Mamá",
        "To do": "scan these",
    }
    assert (rows["b"]["n_targets"], rows["c"]["cover"].count("/c/")) == ("3", 1)


def test_typing_into_utf8_that_was_opened_as_windows_text(library, tmp_path):
    library.add("Zürich", BAKING[:2])
    title = library.run()["Zürich"]["suggested_title"]
    content = (path := tmp_path / "t.csv").read_bytes()
    path.write_bytes(content.replace(title.encode(), "Mamá".encode("cp1252")))
    assert library.run()["Zürich"]["suggested_title"] == "Mamá"


def test_two_columns_of_one_name_are_refused_and_stay(library, tmp_path):
    library.add("a", BAKING[:2])
    library.run()
    (path := tmp_path / "t.csv").write_text(text := "group_id,Caption,Note,Note\na,,one,two\n")
    with pytest.raises(groupcap.InputError, match="two columns are called 'Note'"):
        library.run()
    assert path.read_text() == text
