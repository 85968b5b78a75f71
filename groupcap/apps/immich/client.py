"""The part of Immich's API that is used. Nothing here can delete, and no redirect is followed."""

import http.client
import json
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from datetime import datetime
from typing import Any, NamedTuple

from yarl import URL

from groupcap.errors import InputError, RunError
from groupcap.photos.keyed import HEADER, KEY, key
from groupcap.photos.web import AGENT, BACKOFF_SECONDS

NAME, DESCRIPTION, COVER = "name", "description", "cover"
Fields = dict[str, str]  # of an album, by those names. A cover is a photo's id

_THEIR_NAMES = {NAME: "albumName", DESCRIPTION: "description", COVER: "albumThumbnailAssetId"}
_VERSIONS = (2, 3)
_TO_READ = ("user.read", "album.read", "asset.read", "asset.view")
_TO_APPLY = ("album.create", "album.update", "albumAsset.create")
_PAGE = 1000  # the most that it gives
_SECONDS = 120
_LONGEST_KEPT = 200  # characters of a server's complaint


class Photo(NamedTuple):
    """Or a video, whose preview is a still."""

    id: str
    taken: datetime  # by the clock of its place
    latitude: float | None
    longitude: float | None
    version: str


class Album(NamedTuple):
    id: str
    fields: Fields
    is_shared: bool


def preview_of(photo: str) -> str:
    """Its address, from `Immich.photos_at`."""
    return f"{photo}/thumbnail?size=preview"


def photo_of(preview: str) -> str:
    return preview.partition("/")[0]


class Immich:
    """One user's own photos and albums. Making it checks the address, the version and the key."""

    def __init__(self, url: str, to_apply: bool) -> None:
        self._api = _api_at(url)
        self.url = str(self._api).removesuffix("/api")
        self.photos_at = f"{self._api}/assets"
        if not (key() and key().isascii() and key().isprintable()):
            raise InputError(f"set {KEY} to a key from Immich's Account Settings, under API Keys")
        self.version = self._version()
        granted = self._request("GET", "api-keys/me")["permissions"]
        needed = _TO_READ + _TO_APPLY * to_apply
        if lacking := [each for each in needed if each not in granted and "all" not in granted]:
            raise InputError(f"the key in {KEY} lacks these permissions: {', '.join(lacking)}")
        self.user: str = self._request("GET", "users/me")["id"]

    def photos(self) -> Iterator[Photo]:
        for found in self._search(withExif=True):
            tags = found.get("exifInfo") or {}
            taken = datetime.fromisoformat(found["localDateTime"])
            yield Photo(
                found["id"],
                taken.replace(tzinfo=None, microsecond=0),
                tags.get("latitude"),
                tags.get("longitude"),
                f"{found['checksum']} {found['thumbhash']}",  # which is null until it has a preview
            )

    def photos_in(self, album: str) -> set[str]:
        return {found["id"] for found in self._search(albumIds=[album])}

    def albums(self) -> dict[str, Album]:
        found = self._request("GET", "albums")
        return {each["id"]: _album(each) for each in found if _owner(each) == self.user}

    def create(self, fields: Fields, photos: Sequence[str]) -> Album:
        """Immich chooses a cover."""
        body = _in_their_names({name: fields[name] for name in (NAME, DESCRIPTION)})
        return _album(self._request("POST", "albums", body | {"assetIds": photos}, is_safe=False))

    def add(self, album: str, photos: Sequence[str]) -> None:
        self._request("PUT", f"albums/{album}/assets", {"ids": photos})

    def change(self, album: str, fields: Fields) -> None:
        self._request("PATCH", f"albums/{album}", _in_their_names(fields))

    def _version(self) -> str:
        found = self._request("GET", "server/version", with_key=False)
        if not (isinstance(found, dict) and {"major", "minor", "patch"} <= found.keys()):
            raise InputError(f"{self.url} does not answer as Immich does")
        version = "{major}.{minor}.{patch}".format_map(found)
        if found["major"] not in _VERSIONS:
            known = " and ".join(map(str, _VERSIONS))
            raise InputError(f"{self.url} is Immich {version}; groupcap knows versions {known}")
        return version

    def _search(self, **query: Any) -> Iterator[dict[str, Any]]:
        """The timeline, which leaves out what is archived, hidden or locked, but has partners'."""
        query |= {"visibility": "timeline", "order": "asc", "size": _PAGE}
        page = 1
        while page:
            found = self._request("POST", "search/metadata", query | {"page": page})["assets"]
            for each in found["items"]:
                is_shown = each["visibility"] == "timeline" and not each["isTrashed"]
                if is_shown and each["ownerId"] == self.user and each["type"] in ("IMAGE", "VIDEO"):
                    yield each
            page = int(found["nextPage"] or 0)

    def _request(
        self, method: str, path: str, body: Any = None, with_key: bool = True, is_safe: bool = True
    ) -> Any:
        """One that `is_safe` to repeat outlasts a short outage."""
        for pause in (*BACKOFF_SECONDS * is_safe, None):
            try:
                status, content = self._send(method, path, body, with_key)
                problem = f"answers {status} to {method} /api/{path}{_complaint(content)}"
                if status < 500 and status != 429:
                    break
            except (OSError, http.client.HTTPException) as error:
                problem = f"does not answer ({type(error).__name__})"
            if pause is None:
                raise RunError(f"{self.url} {problem}")
            time.sleep(pause)
        if 300 <= status < 400:
            raise InputError(
                f"{self.url} redirects, and the key may not follow; give the final one"
            )
        if status == 401 and with_key:
            raise InputError(f"{self.url} does not accept the key in {KEY}")
        if status < 300:
            with suppress(ValueError):
                return json.loads(content)
        if not with_key:
            raise InputError(f"{self.url} does not answer as Immich does: it {problem}")
        raise (InputError if status == 403 else RunError)(f"{self.url} {problem}")

    def _send(self, method: str, path: str, body: Any, with_key: bool) -> tuple[int, bytes]:
        url = self._api / path
        kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
        headers = {"User-Agent": AGENT, "Accept": "application/json"}
        headers |= {HEADER: key()} if with_key else {}
        headers |= {"Content-Type": "application/json"} if body else {}
        with closing(kind(url.raw_host or "", url.port, timeout=_SECONDS)) as connection:
            connection.request(method, url.raw_path, body and json.dumps(body), headers)
            response = connection.getresponse()
            return response.status, response.read()


def _api_at(address: str) -> URL:
    """Immich's apps show its address with /api, and a browser without."""
    with suppress(ValueError):
        if (url := URL(address.strip())).user or url.password or url.query:
            raise InputError(f"give Immich's address with no secret in it, and set {KEY}")
        if url.scheme in ("http", "https") and url.host:
            return url.with_path(f"{url.path.rstrip('/').removesuffix('/api')}/api")
    raise InputError("Immich's address must be one such as http://localhost:2283")


def _complaint(content: bytes) -> str:
    with suppress(ValueError, KeyError, TypeError):
        words = str(json.loads(content)["message"]).replace(key(), "...").split()
        return f": {' '.join(words)[:_LONGEST_KEPT]}"
    return ""


def _owner(album: Mapping[str, Any]) -> str | None:
    """From version 3, the owner is one of its users."""
    owners = (each["user"]["id"] for each in album["albumUsers"] if each["role"] == "owner")
    return album.get("ownerId") or next(owners, None)


def _album(found: Mapping[str, Any]) -> Album:
    fields = {ours: found[theirs] or "" for ours, theirs in _THEIR_NAMES.items()}
    return Album(found["id"], fields, found["shared"] or found["hasSharedLink"])


def _in_their_names(fields: Fields) -> dict[str, Any]:
    return {_THEIR_NAMES[name]: value for name, value in fields.items()}
