import re

import pytest

from groupcap import InputError
from groupcap.storage import files
from groupcap.storage.staging import Staging

OWN = re.compile(r"part-\d\.parquet")


def staged(folder, content, parts):
    staging = Staging(folder, OWN)
    for number in range(parts):
        staging.add(f"part-{number}.parquet", content)
    return staging


def listing(folder):
    return {entry.path: files.read(f"{folder}/{entry.path}") for entry in files.walk(folder)}


def test_the_old_output_stands_until_the_new_one_is_published(folder):
    staged(folder, b"old", 2).publish()
    files.write(f"{folder}/.notes", b"mine")
    staged(folder, b"abandoned", 3)
    staging = staged(folder, b"new", 1)
    assert [v for name, v in listing(folder).items() if name.endswith(".parquet")] == [b"old"] * 2
    staging.publish()
    assert listing(folder) == {"part-0.parquet": b"new", "_SUCCESS": b"", ".notes": b"mine"}


def test_a_swap_cut_short_has_no_marker_and_is_mended_by_a_rerun(folder, monkeypatch):
    staged(folder, b"old", 2).publish()
    moves = iter([files.move])
    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(files, "move", lambda *paths: next(moves)(*paths))
        staged(folder, b"new", 2).publish()
    assert "_SUCCESS" not in listing(folder)
    staged(folder, b"new", 2).publish()
    assert listing(folder) == {"part-0.parquet": b"new", "part-1.parquet": b"new", "_SUCCESS": b""}


@pytest.mark.parametrize("name", ["holiday/1.jpg", "part-0.parquet"])
def test_a_folder_with_other_files_is_refused(folder, name):
    files.write(f"{folder}/{name}", b"mine")
    with pytest.raises(InputError, match=f"holds {name}"):
        Staging(folder, OWN)


def test_a_missing_bucket_is_named(s3_server):
    with pytest.raises(InputError, match="s3://absent/out: no such bucket"):
        Staging("s3://absent/out", OWN)
