import json
import os
import subprocess
import sys
from datetime import date

import duckdb
import mlflow
import pyarrow as pa
import pytest
from support.nights import listing, read_output, rows_by_id, stock
from support.samples import ball, run_command, side_table, write_jsonl

import groupcap
from cluster.local import servers
from groupcap import cli, registry
from groupcap.groups import RESULT_SCHEMA
from groupcap.runtime import cluster as clusters
from groupcap.storage import files
from groupcap.storage.lock import locked
from groupcap.store.table import Snapshot

MONDAY, TUESDAY, WEDNESDAY = "2026-03-02", "2026-03-03", "2026-03-04"
ALBUMS = {"ann/sea": "ab", "ann/snow": "cd", "bob/town": "ef", "cy/farm": "gh"}


def albums_table(path, albums, **columns):
    rows = [
        dict(zip(["owner", "album"], album.split("/"), strict=True))
        | {"image": f"s3://tests/{photo}", **columns}
        for album, photos in albums.items()
        for photo in photos
    ]
    return write_jsonl(path, rows)


def last_run(tracking_uri=None):
    uri = tracking_uri or f"sqlite:///{os.environ['GROUPCAP_HOME']}/mlflow.db"
    client = mlflow.MlflowClient(uri, uri)
    return client.search_runs([client.get_experiment_by_name("groupcap").experiment_id])[0]


@pytest.fixture(scope="module")
def monday(tmp_path_factory):
    """A store, and a folder with a first night in it."""
    folder = tmp_path_factory.mktemp("monday")
    stock(folder / "store", [f"s3://tests/{photo}" for photo in "abcdefghij"])
    table = albums_table(folder / "albums", ALBUMS, plan=1, date="long ago")
    first = groupcap.nightly(table, out=folder / "out", date=MONDAY, store=folder / "store")
    assert (first.captioned, first.changes["new"], first.previous_date) == (4, 4, None)
    return folder


@pytest.fixture
def night(monday, tmp_path):
    """Runs a later night in a copy of that folder, which is `night.out`."""

    def run(albums, day=TUESDAY, plan=1, **options):
        table = albums_table(tmp_path / "albums", albums, plan=plan, date="long ago")
        return groupcap.nightly(table, out=run.out, date=day, store=monday / "store", **options)

    run.out = str(tmp_path / "out")
    for path in listing(monday / "out"):
        files.write(f"{run.out}/{path}", files.read(f"{monday}/out/{path}"))
    return run


def test_mlflow_shows_the_titles_that_changed_old_beside_new(night, tmp_path):
    (tmp_path / "kept.csv").write_text("group_id,title\nbob/town,Our town\n")
    summary = night(ALBUMS | {"cy/new": "ij"}, keep=tmp_path / "kept.csv")
    old = rows_by_id(f"{night.out}/date={MONDAY}")["bob/town"]["suggested_title"]
    table = mlflow.artifacts.load_dict(f"{last_run().info.artifact_uri}/changed_titles.json")
    assert table["columns"] == ["group_id", "old", "new"]
    assert ["bob/town", old, "Our town"] in table["data"]
    assert "cy/new" not in str(table) and f"bob/town: {old} -> Our town" in str(summary)


def test_an_unchanged_night_needs_neither_ray_nor_features(night, monkeypatch):
    monkeypatch.setattr(clusters, "connected", None)
    monkeypatch.setattr(Snapshot, "take", None)
    summary = night(ALBUMS, date.fromisoformat(TUESDAY), plan=2)
    assert (summary.carried_over, summary.captioned, summary.cached) == (4, 0, 8)
    before = rows_by_id(f"{night.out}/date={MONDAY}")
    assert rows_by_id(summary.out) == {
        id: row | {"change": "same", "plan": 2} for id, row in before.items()
    }
    assert json.loads(files.read(f"{summary.out}/_run.json")) == vars(summary)

    assert read_output(night.out)["date"].to_pylist() == [MONDAY] * 4 + [TUESDAY] * 4
    query = f"SELECT date, input_date, count(*) FROM '{night.out}/**/*.parquet' GROUP BY ALL"
    assert sorted(duckdb.sql(query).fetchall()) == [
        (date.fromisoformat(day), "long ago", 4) for day in (MONDAY, TUESDAY)
    ]
    run = last_run()
    assert (run.info.run_id, run.info.status) == (summary.run_id, "FINISHED")
    assert (run.data.metrics["changes.same"], run.data.tags["model"]) == (4, summary.model)
    assert {"stage_seconds.publishing", "low_confidence_share"} <= set(run.data.metrics)


def test_only_changed_owners_are_captioned_and_the_rows_are_a_full_runs(night, monday, tmp_path):
    albums = {"ann/sea": "ab", "ann/snow": "i", "bob/town": "ef", "dee/city": "j"}
    untouched = listing(night.out), listing(monday)
    forecast = night(albums, dry_run=True)
    assert (listing(night.out), listing(monday)) == untouched
    assert "3 to caption, 1 to carry over" in str(forecast)

    summary = night(albums)
    for each in (forecast, summary):
        assert (each.captioned, each.carried_over, each.deleted) == (3, 1, 1)
    assert side_table(summary.out, "_deleted") == [{"group_id": "cy/farm"}]
    before, rows = rows_by_id(f"{night.out}/date={MONDAY}"), rows_by_id(summary.out)
    changes = {id: row.pop("change") for id, row in rows.items()}
    shown = ("suggested_title", "caption", "cover", "status")
    as_before = all(rows["ann/sea"][c] == before["ann/sea"][c] for c in shown)
    assert changes == {
        "ann/sea": "same" if as_before else "changed",
        **{"ann/snow": "changed", "bob/town": "same", "dee/city": "new"},
    }
    groupcap.caption(tmp_path / "albums", out=tmp_path / "whole", store=monday / "store")
    staying = ("suggested_title", "cover", "highlights")  # which follow the previous night's
    columns = [name for name in RESULT_SCHEMA.names if name not in staying]
    assert read_output(summary.out).select(columns) == read_output(tmp_path / "whole").select(
        columns
    )


def test_a_users_column_keeps_the_name_of_an_added_one_from_night_to_night(night, monday, tmp_path):
    table = albums_table(tmp_path / "albums", ALBUMS, plan=1, date="long ago", Themes="dark")
    before = rows_by_id(f"{night.out}/date={MONDAY}")
    assert all(row["themes"] for row in before.values())
    for day in (TUESDAY, WEDNESDAY):
        summary = groupcap.nightly(table, out=night.out, date=day, store=monday / "store")
        assert summary.carried_over == 4
        for id, row in rows_by_id(summary.out).items():
            assert (row["Themes"], row["groupcap_themes"]) == ("dark", before[id]["themes"])


def test_a_rerun_compares_with_the_last_whole_date_before_it(night):
    night(ALBUMS)
    assert night(ALBUMS, WEDNESDAY).previous_date == TUESDAY
    assert night(ALBUMS).previous_date == MONDAY
    files.delete(f"{night.out}/date={TUESDAY}/_SUCCESS")
    assert night(ALBUMS, WEDNESDAY).previous_date == MONDAY
    files.write(f"{night.out}/date={MONDAY}/captions-00000.parquet", b"PAR1")
    with pytest.raises(groupcap.InputError, match=f"date={MONDAY}, cannot be read"):
        night(ALBUMS, WEDNESDAY)


def test_another_model_would_caption_everything_and_embed_nothing(night):
    forecast = night(ALBUMS, barred=False, dry_run=True)
    assert (forecast.captioned, forecast.embedded) == (4, 0)


def test_a_shrunken_collection_is_refused_unless_that_is_meant(night):
    assert night({"bob/town": "ef", "cy/farm": "gh"}, dry_run=True).deleted == 2
    with pytest.raises(groupcap.InputError, match=r"from 4 groups .* to 1.*--allow-shrink"):
        night({"bob/town": "ef"})
    assert os.listdir(night.out) == [f"date={MONDAY}"]  # noqa: PTH208
    assert (last_run().info.status, "shrunk" in last_run().data.tags["error"]) == ("FAILED", True)

    empty = night({}, allow_shrink=True)
    assert (empty.groups, empty.deleted, empty.kind) == (0, 4, "albums")
    assert read_output(empty.out).schema == read_output(f"{night.out}/date={MONDAY}").schema


def test_a_prefix_with_other_albums_is_refused(night):
    with pytest.raises(groupcap.InputError, match=r"4 of the 4 albums of .* are gone"):
        night({"eve/pets": "a", "eve/trip": "b", "eve/town": "c"})


def test_a_rerun_cannot_empty_a_published_date(night, tmp_path):
    (tmp_path / "nothing").mkdir()
    with pytest.raises(groupcap.InputError, match=f"from 4 groups, as {MONDAY} stands, to 0"):
        groupcap.nightly(tmp_path / "nothing", out=night.out, date=MONDAY)
    assert len(read_output(night.out)) == 4


def test_an_empty_first_day_has_a_click_logs_columns(tmp_path):
    (tmp_path / "logs").mkdir()
    summary = groupcap.nightly(tmp_path / "logs/{date}", out=tmp_path / "out", date=MONDAY)
    assert read_output(summary.out).column_names[11:14] == ["change", "session_id", "query"]


def test_a_column_that_is_blank_tonight_keeps_its_type(night):
    assert read_output(night(ALBUMS, plan=None).out)["plan"].type == pa.int64()


def test_a_second_run_for_the_date_says_so(night):
    with locked(f"{night.out}/date={TUESDAY}"), pytest.raises(groupcap.RunError) as refusal:
        night(ALBUMS)
    assert f"another run is writing {night.out}/date={TUESDAY} (process" in str(refusal.value)


def test_click_logs_are_picked_by_date_and_a_quiet_day_is_empty(monday, prefix):
    header = "session_id,query,image,clicked\n"
    files.write(f"{prefix}/logs/{MONDAY}/part.csv", header.encode())
    files.write(f"{prefix}/logs/{TUESDAY}/part.csv", f"{header}1,hat,a,1\n1,hat,b,0\n".encode())
    options = {"out": f"{prefix}/out", "store": monday / "store", "images": "s3://tests"}
    for day, groups in [(MONDAY, 0), (TUESDAY, 1), (WEDNESDAY, 0)]:
        summary = groupcap.nightly(f"{prefix}/logs/{{date}}", date=day, min_sessions=1, **options)
        assert (summary.kind, summary.groups, summary.deleted) == ("clicks", groups, 0)
        assert read_output(summary.out).column_names[11:14] == ["change", "session_id", "query"]
    assert read_output(f"{prefix}/out")["query"].to_pylist() == ["hat"]
    for mistyped in ("log/{date}", "logs/{date}.csv"):
        with pytest.raises(groupcap.InputError, match="no such file"):
            groupcap.nightly(f"{prefix}/{mistyped}", **options)


def test_a_passing_failure_is_mended_the_next_night_and_a_dead_link_is_let_be(
    in_process, web, tmp_path
):
    web.routes["/busy?sig=secret"] = 503
    rows = [
        {"group_id": name, "targets": [address := f"{web.url}/{name}?sig=secret"], "own": [address]}
        for name in ("busy", "dead")
    ]
    source = write_jsonl(tmp_path / "groups", rows)
    options = {"out": tmp_path / "out", "allow_hosts": ["127.0.0.1"]}
    first = groupcap.nightly(source, date=MONDAY, **options)
    assert first.failures == {"not_found": 1, "server_error": 1}
    assert last_run().data.metrics["failures.server_error"] == 1
    web.routes["/busy?sig=secret"] = ball("red")
    second = groupcap.nightly(source, date=TUESDAY, **options)
    assert (second.embedded, second.carried_over, web.requests["/dead?sig=secret"]) == (1, 1, 1)
    assert [
        (row["status"] == "no_images", row["change"]) for row in rows_by_id(second.out).values()
    ] == [
        (False, "changed"),
        (True, "same"),
    ]
    published = read_output(options["out"]).to_pylist(), side_table(second.out, "_failures"), second
    assert "secret" not in repr(published)


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("s3://absent/photos --out {out}", 2, "s3://absent/photos: no such bucket"),
        ("{table} --out s3://absent/out", 2, "no such bucket"),
        ("{table} --out {out} --store s3://absent/store", 2, "no such bucket"),
        ("{table} --out {out} --model models:/absent@champion", 2, "is not in the registry"),
        ("{table} --out {out} --date 2026-02-30", 2, "--date must be a day"),
        ("{table} --out {out}/date=2026-03-02", 2, "give only the prefix"),
    ],
)
def test_a_fault_in_the_setup_stops_it_before_any_image_is_fetched(
    prefix, web, tmp_path, capsys, arguments, code, message
):
    table = write_jsonl(tmp_path / "groups", [{"group_id": 1, "targets": [f"{web.url}/a"]}])
    assert cli.main(["nightly", *arguments.format(table=table, out=prefix).split()]) == code
    assert message in capsys.readouterr().err
    assert (web.requests, listing(prefix)) == ({}, {})


def test_wrong_credentials_are_named_and_not_shown(s3_server, prefix):
    if not s3_server:
        pytest.skip("moto takes any credentials")
    env = os.environ | {"AWS_SECRET_ACCESS_KEY": "mistyped"}
    result = run_command("nightly", f"{prefix}/photos", "--out", f"{prefix}/out", env=env)
    assert (result.returncode, listing(prefix)) == (1, {})
    assert "check the AWS credentials" in result.stderr
    assert "mistyped" not in result.stderr


def test_a_scheduler_submits_a_night_with_the_champion_from_an_mlflow_server(
    cluster, model_folder, mlflow_server, prefix
):
    groupcap.register(model_folder, "titles")
    registry.crown("titles", "models:/titles/1", in_place_of=None)
    assert any(path.endswith(".safetensors") for path in listing("s3://tests/mlflow"))
    for album, colour in {"ann/a": "red", "ann/b": "blue"}.items():
        files.write(f"{prefix}/photos/{album}/1.jpg", ball(colour, seed=99))
    command = [sys.executable, servers.ROOT / "cluster/submit.py", "nightly", f"{prefix}/photos"]
    command += ["--out", f"{prefix}/out", "--store", f"{prefix}/store"]
    subprocess.check_call(
        [*command, "--model", "models:/titles@champion"],
        env=os.environ | {"RAY_API_SERVER_ADDRESS": cluster.jobs_api},
    )
    assert last_run(mlflow_server).data.metrics["embedded"] == 2
    rows = read_output(f"{prefix}/out").select(["caption", "model"]).to_pydict()
    assert rows == {"caption": ["red ball", "blue ball"], "model": ["models:/titles/1"] * 2}
