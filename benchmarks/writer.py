"""Score a writer on your own named albums: with their names hidden, how near does it come to them?

    python -m benchmarks.writer ~/Pictures --writer http://localhost:11434/v1 --writer-model NAME

Each folder with a meaningful name is an album. A title *recalls* it if they share a word of three
letters or more. The score is rough, so all titles are listed too. The photos go to that server.
"""

import argparse
import json
import random
from pathlib import Path

import pyarrow as pa

import groupcap
from groupcap.albums.name_dates import without_dates
from groupcap.albums.name_words import plain
from groupcap.albums.names import read_name
from groupcap.results.published import Published

PHOTOS = {".jpg", ".jpeg", ".png", ".heic", ".heif", ".webp", ".avif"}


def words(text: str) -> set[str]:
    found = plain(without_dates(text)).split()
    return {word[:5].removesuffix("s") for word in found if len(word) > 2} - {"the", "and", "with"}


def titles(table: pa.Table, **options: object) -> tuple[dict[int, dict], dict]:
    summary = groupcap.caption(table, one_owner=True, **options)
    rows = (row for some in Published(summary.out).tables() for row in some.to_pylist())
    return {int(row["group_id"]): row for row in rows}, summary.writer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--writer", required=True)
    parser.add_argument("--writer-model", required=True)
    parser.add_argument("--albums", type=int, default=50)
    parser.add_argument("--language", default="en")
    parser.add_argument("--store")
    args = parser.parse_args()
    photos = [p for p in sorted(args.folder.absolute().rglob("*")) if p.suffix.lower() in PHOTOS]
    folders = sorted({photo.parent for photo in photos if read_name(photo.parent.name).words})
    if not folders:
        parser.error(f"no folder of photos in {args.folder} has a meaningful name")
    folders = random.Random(0).sample(folders, min(args.albums, len(folders)))
    number = {folder: n for n, folder in enumerate(folders)}
    rows = [{"album": number[p.parent], "image": str(p)} for p in photos if p.parent in number]
    table, options = pa.Table.from_pylist(rows), {"store": args.store, "language": args.language}
    ours, _ = titles(table, **options)
    theirs, figures = titles(table, writer=args.writer, writer_model=args.writer_model, **options)
    recalled = {"without": 0, "with": 0}
    for n, folder in enumerate(folders):
        both = [each[n]["suggested_title"] or "" for each in (ours, theirs)]
        print(folder.name, *both, theirs[n]["title_source"], sep="\t")
        for name, title in zip(recalled, both, strict=True):
            recalled[name] += bool(words(title) & words(folder.name))
    print(json.dumps({"albums": len(folders), "recalled": recalled, "writer": figures}))


if __name__ == "__main__":
    main()
