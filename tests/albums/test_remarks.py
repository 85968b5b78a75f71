from support.reading import GroupsIn
from support.samples import write_jsonl
from support.sharding import cut_finely


def test_one_cell_settles_a_whole_table_and_bad_cells_are_counted(tmp_path, monkeypatch, caplog):
    cut_finely(monkeypatch)
    for part in range(3):
        rows = [
            {"album": f"{part} {n}", "image": f"{n}.jpg", "taken": "03/04/2025"} for n in range(40)
        ]
        rows[0] |= {"lat": "#DIV/0!", "lon": 11.8851} | {"taken": "14/07/2025"} if part == 2 else {}
        write_jsonl(tmp_path / f"{part}.jsonl", rows)
    groups = GroupsIn(tmp_path)
    assert groups[0].album.notes[0].taken.month == 4
    assert groups.skipped == {"unreadable_position": 1}
    assert "column lat: '#DIV/0!'" in caplog.text
    assert GroupsIn(tmp_path / "0.jsonl").skipped == {"ambiguous_date": 40}


def test_a_table_with_no_column_for_places_gives_no_position_away(tmp_path):
    rows = [{"album": "a", "image": "1.jpg", "remark": "at 48.85837, 2.29448"}]
    (group,) = GroupsIn(write_jsonl(tmp_path / "albums.jsonl", rows))
    assert group.columns["remark"] is None
