"""A few sample albums -> titles."""

import importlib.util
import shutil
import time
from pathlib import Path

import pyarrow.parquet as pq

from groupcap import home
from groupcap.pipelines.caption import caption
from groupcap.summaries import DemoSummary

# Photos that scikit-image ships. Its documentation credits each; all are free to reuse.
_ALBUMS = {
    "album 1": ["motorcycle_left.png", "motorcycle_right.png"],
    "album 2": ["chelsea.png"],
    "album 3": ["coffee.png"],
    "album 4": ["rocket.jpg"],
    "album 5": ["hubble_deep_field.jpg"],
    "album 6": ["page.png", "text.png"],
    "album 7": ["astronaut.png"],
}


def demo() -> DemoSummary:
    """Title the sample albums with the built-in lexicon."""
    started = time.monotonic()
    folder = home.data_dir() / "demo"
    _lay_out(folder / "albums")
    summary = caption(folder / "albums", out=folder / "titles")
    rows = pq.read_table(summary.out, columns=["group_id", "caption"]).to_pylist()
    return DemoSummary(
        albums=str(folder / "albums"),
        out=summary.out,
        titles={row["group_id"]: row["caption"] for row in rows},
        photos=_ALBUMS,
        seconds=round(time.monotonic() - started, 1),
    )


def _lay_out(root: Path) -> None:
    package = importlib.util.find_spec("skimage")
    assert package is not None and package.origin is not None
    for album, photos in _ALBUMS.items():
        (root / album).mkdir(parents=True, exist_ok=True)
        for photo in photos:  # with their dates, so that a second run finds them in the store
            shutil.copy2(Path(package.origin).parent / "data" / photo, root / album)
