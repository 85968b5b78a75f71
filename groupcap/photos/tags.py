"""When and where a photo was taken, as one file tells it."""

from datetime import datetime
from typing import NamedTuple


class Position(NamedTuple):
    latitude: float
    longitude: float

    @classmethod
    def checked(cls, latitude: float | None, longitude: float | None) -> "Position | None":
        """A receiver with no fix writes zeros."""
        if latitude is None or longitude is None or latitude == longitude == 0:
            return None
        return cls(latitude, longitude) if abs(latitude) <= 90 and abs(longitude) <= 180 else None

    def __repr__(self) -> str:
        return "Position(...)"  # so that no log or traceback shows it


class Tags(NamedTuple):
    taken: datetime | None = None  # by the camera's clock
    position: Position | None = None
    created: datetime | None = None  # of the file; it counts where nothing else gives a date
