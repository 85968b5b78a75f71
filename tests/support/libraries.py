"""Photo libraries of real pictures, with chosen dates and places, and their real features."""

import shutil
from datetime import datetime
from pathlib import Path

from PIL import ExifTags, Image
from support.nights import rows_by_id
from support.samples import encoded

import groupcap
from groupcap.encoders.encoder import SIGLIP
from groupcap.storage import files
from groupcap.store.table import FeatureStore

_DEMO = Path(groupcap.__file__).with_name("demo_albums")
RIDE, CANYONS, BAKING, COMPUTER, TUNDRA, PENS = (
    sorted((_DEMO / f"album {number}").iterdir()) for number in range(1, 7)
)

KYOTO, OSAKA, TOKYO = (35.0116, 135.7681), (34.6937, 135.5023), (35.6595, 139.7005)
ROME, FLORENCE, SIENA = (41.8902, 12.4922), (43.7731, 11.256), (43.3184, 11.3316)
PARIS, LEEDS, SYDNEY = (48.8584, 2.2945), (53.7997, -1.5492), (-33.8568, 151.2153)


def tagged(picture=None, taken=None, position=None, format="JPEG"):
    """`picture` is a path or an image. By default it is tiny, for tests that only read headers."""
    image = picture or Image.new("RGB", (16, 16), "teal")
    image = Image.open(image).convert("RGB") if isinstance(image, Path) else image
    (exif := Image.Exif())[ExifTags.Base.Make] = "Camera"
    if taken:
        text = f"{datetime.fromisoformat(str(taken)):%Y:%m:%d %H:%M:%S}"
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = text
    for tag, sides, degrees in zip((1, 3), ("NS", "EW"), position or (), strict=False):
        whole, seconds = divmod(abs(degrees) * 3600, 3600)
        exif.get_ifd(ExifTags.IFD.GPSInfo).update(
            {tag: sides[degrees < 0], tag + 1: (whole, seconds // 60, round(seconds % 60, 2))}
        )
    return encoded(
        image, format, exif=exif.tobytes(), **{"quality": 90} if format == "JPEG" else {}
    )


def add_album(folder, pictures, day=None, position=None, start=0):
    """One photo every ten minutes from ten o'clock."""
    for number, picture in enumerate(pictures, start):
        taken = day and f"{day} {10 + number // 6}:{number % 6}0"
        files.write(f"{folder}/{number}.jpg", tagged(picture, taken, position))


class Library:
    """`photos`, `store` and `out` under one folder."""

    def __init__(self, folder):
        self.photos, self.store, self.out = (f"{folder}/{n}" for n in ("photos", "store", "out"))

    def add(self, name, *arguments, **options):
        add_album(f"{self.photos}/{name}", *arguments, **options)

    def remove(self, name):
        shutil.rmtree(f"{self.photos}/{name}")

    def embed(self):
        groupcap.embed(self.photos, store=self._exact_store(), encoder=SIGLIP.name)

    def _exact_store(self):
        """A store keeps the speed that it began with, whichever command uses it next."""
        FeatureStore(self.store, SIGLIP).create()
        return self.store

    def caption(self, source=None, **options):
        self.summary = groupcap.caption(
            self.photos if source is None else source,
            out=self.out,
            store=self._exact_store(),
            **options,
        )
        return rows_by_id(self.out)

    def nightly(self, day, **options):
        self.summary = groupcap.nightly(
            self.photos,
            out=self.out,
            store=self._exact_store(),
            date=f"2026-01-{day:02}",
            **options,
        )
        return rows_by_id(self.summary.out)


def titles(rows):
    return {album: row["suggested_title"] for album, row in rows.items()}
