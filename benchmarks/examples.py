"""What an album is offered when its owner has titled all their other albums.

    python -m benchmarks.examples albums.csv titles.csv --store STORE

albums.csv has `owner`, `album` and `image`, and its albums' names mean nothing. titles.csv has
`group_id` and `title`. Each album is left out in turn. Those that are offered an example are
listed: the owner's title, groupcap's own, how the example is offered, and the example.
"""

import argparse
import json
import tempfile
from collections import Counter
from pathlib import Path

import pandas as pd

import groupcap


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("albums", type=Path)
    parser.add_argument("titles", type=Path)
    parser.add_argument("--store")
    args = parser.parse_args()
    photos = pd.read_csv(args.albums, dtype=str)[["owner", "album", "image"]]
    typed = pd.read_csv(args.titles, dtype=str).set_index("group_id")["title"]
    albums = photos[["owner", "album"]].drop_duplicates()
    albums = albums[albums.duplicated("owner", keep=False)]
    # Each left-out album gets a copy of its owner, so that one run scores them all.
    copies = albums.rename(columns={"album": "left_out"}).merge(photos)
    copies["copy"] = copies["owner"] + "~" + copies["left_out"]
    others = copies[copies["album"] != copies["left_out"]].drop_duplicates(["copy", "album"])
    kept = {f"{o.copy}/{o.album}": typed[f"{o.owner}/{o.album}"] for o in others.itertuples()}
    table = copies[["copy", "album", "image"]].rename(columns={"copy": "owner"})
    with tempfile.TemporaryDirectory() as folder:
        pd.Series(kept, name="title").to_csv(keep := f"{folder}/kept.csv", index_label="group_id")
        options = {"images": args.albums.parent, "store": args.store}
        before, after = (
            pd.read_parquet(groupcap.caption(table, keep=each, **options).out).set_index("group_id")
            for each in (None, keep)
        )
    offered = Counter[str]()
    for owner, album in albums.itertuples(index=False):
        ours, taught = (each.loc[f"{owner}~{album}/{album}"] for each in (before, after))
        known = [ours["suggested_title"], *ours["title_alternatives"]]
        new = [each for each in taught["title_alternatives"][:1] if each not in known]
        how = "title" if taught["title_source"] == "example" else "alternative" if new else "none"
        offered[how] += 1
        if how != "none":
            example = taught["suggested_title"] if how == "title" else new[0]
            print(typed[f"{owner}/{album}"], ours["suggested_title"], how, example, sep="\t")
    print(json.dumps(offered))


if __name__ == "__main__":
    main()
