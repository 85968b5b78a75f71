"""Fill in the templates of `web/`, as one file to mail or for the server.

Everything from the run is escaped. The file may load nothing, and the served page only from its
own server.
"""

import base64
import hashlib
import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import jinja2

from groupcap.photos.failures import ImageError
from groupcap.progress import counted
from groupcap.review.cards import Card
from groupcap.review.contents import Overview
from groupcap.review.decisions import LONGEST
from groupcap.review.evidence import Evidence, Offer
from groupcap.review.outputs import Output
from groupcap.review.paths import Paths

Photos = Mapping[str, str | ImageError]  # by address, each as a `data:` URL

_WEB = Path(__file__).with_name("web")

# Sizes are in pixels, on the longer side. The fewer photos a page has, the larger each can be.
_SMALLEST, _SMALLEST_COVER, _LARGEST = 224, 400, 960
_SQUARE_PIXELS_A_PAGE = 300_000_000  # about 25 MB

# The reader's words for a group, its caption and its two sides, by the kind of input.
_WORDS = {
    "albums": {"groups": "albums", "title": "title", "targets": "This album", "references": ""},
    "groups": {
        "groups": "groups",
        "title": "caption",
        "targets": "The photos described",
        "references": "Compared with these",
    },
}


def sides_of(addresses: Iterable[str]) -> dict[str, int]:
    """The size of each photo's copy in the file. One on many cards is embedded once."""
    distinct = dict.fromkeys(addresses)
    side = math.isqrt(_SQUARE_PIXELS_A_PAGE // max(1, len(distinct)))
    return dict.fromkeys(distinct, min(max(side, _SMALLEST), _LARGEST))


def photos_wanted(cards: list[Card]) -> dict[str, int]:
    """Likewise, with larger covers."""
    shown = (image for card in cards for image in card.shown_strip + card.shown_references)
    sides = sides_of(image["address"] for image in shown if not image.get("reason"))
    covers = (image["address"] for card in cards for image in card.strip[:1])
    return sides | {each: max(sides[each], _SMALLEST_COVER) for each in covers if each in sides}


def mailed(
    output: Output, overview: Overview, cards: list[Card], photos: Photos, paths: Paths
) -> str:
    items = [c.item() | {"group": c.as_group(paths), "isBlank": not c.targets} for c in cards]
    return _mailed(output, items, photos, paths, overview=overview, cards=cards)


def mailed_queries(
    output: Output,
    evidence: Evidence,
    offers: list[Offer],
    rulings: Mapping[str, str],
    photos: Photos,
) -> str:
    items = [offer.item() | {"suggested": rulings[offer.id]} for offer in offers]
    return _mailed(output, items, photos, Paths.of(photos), evidence=evidence, offers=offers)


def served(output: Output, overview: Overview, data: dict[str, Any], is_complete: bool) -> str:
    return _page(output, data, _about(output), overview=overview, is_complete=is_complete)


def served_queries(output: Output, evidence: Evidence, data: dict[str, Any]) -> str:
    return _page(output, data, _about(output), evidence=evidence)


def served_offers(output: Output, offers: list[Offer]) -> str:
    return _templates().get_template("refinements.html").render(_about(output), offers=offers)


def served_cards(
    output: Output, cards: list[Card], covers: Mapping[str, str], is_whole: bool
) -> str:
    """`covers` has the photos that were chosen since the run, which must be among those shown."""
    for number, card in enumerate(cards):
        if chosen := covers[card.id]:
            highlights = [chosen, *(card.row.get("highlights") or ())]
            cards[number] = replace(card, row=card.row | {"highlights": highlights})
    template = _templates().get_template("titles.html")
    return template.render(_about(output), cards=cards, is_whole=is_whole)


def _mailed(
    output: Output, items: list[dict[str, Any]], photos: Photos, paths: Paths, **more: Any
) -> str:
    found = {address: photo for address, photo in photos.items() if isinstance(photo, str)}
    about = _about(output) | {
        "is_served": False,
        "paths": paths,
        "number_of": {address: number for number, address in enumerate(found)},
        "failures": {a: error for a, error in photos.items() if isinstance(error, ImageError)},
    }
    return _page(output, {"items": items, "photos": list(found.values())}, about, **more)


def _about(output: Output) -> dict[str, Any]:
    """What every template may use, as it is for the server."""
    return {
        "summary": output.summary,
        "words": _WORDS.get(output.kind, _WORDS["groups"]),
        "is_served": True,
        "paths": Paths(None),
        "failures": {},
    }


def _page(output: Output, data: dict[str, Any], about: dict[str, Any], **more: Any) -> str:
    keeper = "served" if about["is_served"] else "mailed"
    template, kind = ("queries", "refinements") if output.kind == "clicks" else ("page", "titles")
    names = ["common", keeper, "box", kind, "list", "viewer", "start"]
    script = "\n".join((_WEB / f"{name}.js").read_text("utf-8") for name in names)
    # The browser keeps work under the first. Earlier releases kept each night's apart.
    previous = f"{output.root}/date={output.summary.get('previous_date')}"
    folders = [output.root, output.published.folder, previous]
    keys = [hashlib.sha256(each.encode(errors="replace")).hexdigest()[:16] for each in folders]
    return (
        _templates()
        .get_template(f"{template}.html")
        .render(
            about | more,
            name=output.name,
            data=data | {"keys": keys, "kind": output.kind, "isNight": "date" in output.summary},
            style=(_WEB / "page.css").read_text("utf-8"),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
    )


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_WEB),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals.update(longest_title=LONGEST, urlencode=urlencode)
    environment.filters.update(counted=counted, number="{:,}".format, day=_day)
    return environment


def _day(day: date | str) -> str:
    day = date.fromisoformat(day) if isinstance(day, str) else day
    return f"{day:%B} {day.day}, {day.year}"
