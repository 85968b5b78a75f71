"""Fill in `page.html`. Everything from the run is escaped, and the page may load nothing."""

import base64
import hashlib
import io
import math
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
from PIL import Image

from groupcap.photos.decoder_process import decode_in_helper
from groupcap.photos.failures import ImageError
from groupcap.photos.fetch import fetch_all
from groupcap.photos.policy import ReadPolicy
from groupcap.progress import Progress, counted
from groupcap.results.published import Published
from groupcap.review.contents import Card, Overview, Paths
from groupcap.storage.scratch import batched

_HERE = Path(__file__).parent

# Sizes are in pixels, on the longer side. The fewer photos a page has, the larger each can be.
_SMALLEST, _SMALLEST_COVER, _LARGEST = 224, 400, 960
_SQUARE_PIXELS_A_PAGE = 300_000_000  # about 25 MB

# The reader's words for a group, its caption and its two sides, by the kind of input.
_WORDS = {
    "albums": {
        "groups": "albums",
        "title": "title",
        "targets": "From this album",
        "references": "Compared with photos from the other albums",
    },
    "clicks": {
        "groups": "sessions",
        "title": "suggestion",
        "targets": "Clicked",
        "references": "Passed over",
    },
    "groups": {
        "groups": "groups",
        "title": "caption",
        "targets": "The photos described",
        "references": "Compared with these",
    },
}
_STATUSES = {"ok": "sure", "low_confidence": "unsure", "no_images": "no photo could be read"}
_PLACE_SOURCES = {"gps": "by GPS", "table": "from the table", "sight": "by the look of it"}


def photos_wanted(cards: list[Card], queries: list[dict[str, Any]]) -> dict[str, int]:
    """The size of each photo's copy. One in many groups is embedded once."""
    shown = [image for card in cards for image in card.shown_targets + card.shown_references]
    refinements = (each for query in queries for each in query["refinements"])
    shown += (image for each in refinements for image in each["clicked"] + each["passed_over"])
    shown += (image for card in cards for image in card.highlights)
    shown += (image for card in cards for _, image in card.themes if image)
    addresses = {image["address"]: None for image in shown}
    side = math.isqrt(_SQUARE_PIXELS_A_PAGE // max(1, len(addresses)))
    side = min(max(side, _SMALLEST), _LARGEST)
    covers = (image["address"] for card in cards for image in card.targets[:1])
    return dict.fromkeys(addresses, side) | dict.fromkeys(covers, max(side, _SMALLEST_COVER))


def render(
    output: Published,
    overview: Overview,
    cards: list[Card],
    queries: list[dict[str, Any]],
    photos: Mapping[str, str | ImageError],
    paths: Paths,
) -> str:
    folder, summary = output.folder, output.summary()
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters.update(
        counted=counted, number="{:,}".format, short=paths.short, about=paths.within
    )
    template, style, script = (
        (_HERE / f"page.{suffix}").read_text("utf-8") for suffix in ("html", "css", "js")
    )
    found = {address: photo for address, photo in photos.items() if isinstance(photo, str)}
    return environment.from_string(template).render(
        name=folder.rpartition("/")[2],
        summary=summary,
        words=_WORDS.get(summary.get("kind", ""), _WORDS["groups"]),
        statuses=_STATUSES,
        place_sources=_PLACE_SOURCES,
        overview=overview,
        total=overview.statuses.total(),
        cards=cards,
        queries=queries,
        number_of={address: number for number, address in enumerate(found)},
        failures={a: error for a, error in photos.items() if isinstance(error, ImageError)},
        data={
            "output": hashlib.sha256(folder.encode(errors="replace")).hexdigest()[:16],
            "groups": [card.as_group(paths) for card in cards],
            "photos": list(found.values()),
        },
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


# ---- Small copies of photos, which the page embeds.

_THREADS = min(8, 2 * (os.cpu_count() or 1))


def thumbnails(sides: Mapping[str, int], policy: ReadPolicy) -> dict[str, str | ImageError]:
    """Each photo as a `data:` URL, at most `sides[address]` pixels long, or why it failed."""
    made: dict[str, str | ImageError] = {}
    with Progress("fetching", len(sides), "photos") as progress:
        threads = ThreadPoolExecutor(_THREADS)
        try:
            for batch in threads.map(partial(_batch, sides, policy), batched(sides, 16)):
                made |= batch
                progress.advance(len(batch))
        finally:
            threads.shutdown(cancel_futures=True)
    return made


def _batch(
    sides: Mapping[str, int], policy: ReadPolicy, addresses: list[str]
) -> dict[str, str | ImageError]:
    made: dict[str, str | ImageError] = {}
    for position, fetched in fetch_all(addresses, policy):
        address = addresses[position]
        try:
            if isinstance(fetched, ImageError):
                raise fetched
            made[address] = _inline(fetched.content, sides[address])
        except ImageError as error:  # a copy, since its traceback holds the photo
            made[address] = ImageError(error.reason, error.detail)
    return made


def _inline(content: bytes, side: int) -> str:
    image = Image.fromarray(decode_in_helper(content, side, keep_shape=True).pixels)
    image.save(small := io.BytesIO(), "WEBP", quality=60, method=2)
    return f"data:image/webp;base64,{base64.b64encode(small.getvalue()).decode()}"
