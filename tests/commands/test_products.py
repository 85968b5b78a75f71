"""Album titles and query suggestions, from the user's files to the published table."""

import os
from datetime import datetime
from pathlib import Path

import mlflow
import pandas as pd
import pytest
from support.nights import rows_by_id
from support.samples import ball, photo, side_table

import groupcap
from groupcap.storage import files


def test_the_demo_titles_real_photos(in_process):
    summary = groupcap.demo()
    expected = {"album 1": "Rhode Island", "album 2": "Rock", "album 4": "Computer"}
    assert all(word in summary.titles[album] for album, word in expected.items())
    assert len(set(summary.titles.values())) == len(summary.photos)
    assert "groupcap caption ~/Pictures" in str(summary)
    assert Path(summary.report).read_text().count("data:image/webp") == 34
    assert min(map(len, summary.photos.values())) >= 5


def test_albums_in_s3_get_titles_covers_and_dates(cluster, prefix, tmp_path):
    contents = {
        "ann/pets/1.jpg": photo("chelsea.png", 1, "2021:07:04 10:00:00"),
        "ann/pets/2.jpg": photo("chelsea.png", 2, "2019:01:02 03:04:05"),
        "ann/pets/cut.jpg": photo("chelsea.png")[:900],
        "ann/pets/clip.mov": b"a video",
        "ann/pets again/1.jpg": photo("chelsea.png", 3),
        "ann/trip/1.jpg": photo("rocket.jpg"),
        "bob/bike/1.jpg": photo("motorcycle_left.png"),
    }
    for path, content in contents.items():
        files.write(f"{prefix}/{path}", content)
    summary = groupcap.caption(prefix, out=tmp_path)
    assert (summary.layout, summary.skipped) == ("owner/album", {"video": 1})
    assert (summary.embedded, summary.failures) == (5, {"corrupt": 1})
    rows = rows_by_id(tmp_path)
    pets, again, bike = rows["ann/pets"], rows["ann/pets again"], rows["bob/bike"]
    assert "cat" in pets["caption"]
    assert pets["caption"] != again["caption"]
    assert pets["cover"] in (f"{prefix}/ann/pets/1.jpg", f"{prefix}/ann/pets/2.jpg")
    assert pets["taken_from"] == datetime(2019, 1, 2, 3, 4, 5)
    assert pets["taken_to"] == datetime(2021, 7, 4, 10)
    assert (pets["n_references"], bike["n_references"], bike["taken_to"]) == (2, 0, None)
    assert "motorcycle" in bike["caption"]
    assert pets["model"].startswith("lexicon@")


@pytest.mark.parametrize("model", ["lexicon", "models:/balls/1"])
def test_clicks_give_suggestions_by_session_and_by_query(
    trained, corpus, in_process, tmp_path, model
):
    shown = [f"{colour}-{n}.jpg" for colour in ("red", "blue", "green") for n in (1, 2, 3)]
    searches = {"1": "red", "2": "red", "3": "red", "4": "blue", "5": "nothing"}
    searches |= dict.fromkeys("6789", "red")
    rows = [
        {"session_id": session, "query": "Ball", "image": name, "clicked": name.startswith(wanted)}
        for session, wanted in searches.items()
        for name in shown
    ]
    pd.DataFrame(rows * 2).sample(frac=1, random_state=0).to_parquet(tmp_path / "log")
    out = tmp_path / "out"
    # The drawn balls are flat discs, which the lexicon only just takes for balls.
    options = {"images": corpus, "speed": "exact", "store": tmp_path / "store"}
    summary = groupcap.caption(tmp_path / "log", model=model, out=out, **options)
    assert (summary.kind, summary.images, summary.skipped) == ("clicks", 9, {"no_click": 1})
    found = rows_by_id(out)
    assert {id: row["caption"] for id, row in found.items()} == {
        f"{session}/Ball": f"{searches[session]} Ball" for session in "12346789"
    }
    agreed = {"query": "Ball", "suggestion": "red Ball", "sessions": 7, "share": 0.875}
    (row,) = side_table(out, "_queries")
    assert row.items() >= agreed.items()


def test_a_registered_lexicon_serves_like_any_model(tmp_path, monkeypatch):
    (tmp_path / "barred").write_text("blue\n")
    summary = groupcap.register("lexicon", "shop", barred=tmp_path / "barred")
    assert (summary.model, summary.source[:8]) == ("models:/shop/1", "lexicon@")
    for colour in ("red", "blue"):
        (tmp_path / colour).write_bytes(ball(colour))
    monkeypatch.chdir(tmp_path)
    database = f"sqlite:///{os.environ['GROUPCAP_HOME']}/mlflow.db"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", database)
    monkeypatch.setenv("GROUPCAP_SPEED", "exact")
    monkeypatch.setenv("GROUPCAP_ALLOW_PATHS", str(tmp_path))
    groups = pd.DataFrame({"targets": [["red"], ["blue"]], "references": [["blue"], ["red"]]})
    red, blue = mlflow.pyfunc.load_model(summary.model).predict(groups)["caption"]
    assert red.startswith("red ")
    assert "blue" not in blue
