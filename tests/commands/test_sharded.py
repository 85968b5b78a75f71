"""A job whose stages all run on a cluster's workers."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.nights import listing, read_output
from support.samples import COLOURS, ball, side_table
from support.sharding import cut_finely

import groupcap
from groupcap.storage import files
from groupcap.storage.sorted_tables import WorkFolder


@pytest.fixture
def table(corpus, prefix, tmp_path):
    """90 albums of 30 owners, in S3. One photo is missing."""
    names = [f"{colour}-{number}.jpg" for colour in COLOURS for number in range(3)]
    for number, name in enumerate(names):
        files.write(f"{prefix}/{name}", ball(name.partition("-")[0], number))
    rows = [
        {"owner": n // 9, "album": n // 3, "image": names[n % 12] if n else "absent.jpg"}
        for n in range(270)
    ]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "t")
    files.write(f"{prefix}/albums.parquet", tmp_path / "t")
    return f"{prefix}/albums.parquet"


def test_workers_do_it_all_and_give_the_rows_of_a_small_job(
    table, model_folder, prefix, monkeypatch
):
    options = {"model": model_folder, "store": f"{prefix}/store"}
    with monkeypatch.context() as patch:
        cut_finely(patch, on_ray=True)
        patch.setattr(WorkFolder, "save", lambda *_: pytest.fail("the driver wrote rows"))
        first = groupcap.nightly(table, out=f"{prefix}/cut", date="2026-03-01", **options)
        second = groupcap.nightly(table, out=f"{prefix}/cut", date="2026-03-02", **options)
        groupcap.caption(table, out=f"{prefix}/cut.csv", **options)
    assert (first.embedded, first.failed, second.carried_over) == (12, 1, 90)
    assert sum(path.endswith(".parquet") for path in listing(first.out)) > 3
    assert listing(f"{prefix}/store/_work") == {}

    whole = groupcap.nightly(table, out=f"{prefix}/whole", date="2026-03-01", **options)
    assert read_output(first.out) == read_output(whole.out)
    for name in ("_inputs", "_sample", "_photos", "_failures"):
        assert (
            side_table(first.out, name)
            == side_table(whole.out, name)
            == side_table(second.out, name)
        )
    groupcap.caption(table, out=f"{prefix}/whole.csv", **options)
    assert files.read(f"{prefix}/cut.csv") == files.read(f"{prefix}/whole.csv")


def test_a_workers_complaint_about_a_row_reaches_the_user(cluster, prefix, monkeypatch):
    cut_finely(monkeypatch, on_ray=True)
    rows = "".join(f"{n},a hat with a wide brim,{n}.jpg,1\n" for n in range(200))
    files.write(
        f"{prefix}/log.csv", f"session_id,query,image,clicked\n{rows}1,hat,a,maybe".encode()
    )
    with pytest.raises(groupcap.InputError, match=r"^s3://.*log.csv, line 202: clicked should be"):
        groupcap.caption(f"{prefix}/log.csv", out=f"{prefix}/out", store=f"{prefix}/store")
    assert list(listing(prefix)) == ["log.csv"]
