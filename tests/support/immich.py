"""A stand-in for an Immich server of version 2 or 3, with one user, a partner and one key.

While `is_checked`, version 3 holds every request and answer to the models that the package immichpy
generates from Immich's OpenAPI file. Its `faults` has what did not fit.
"""

import hashlib
import json
import re
import threading
import uuid
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from immichpy.client.generated import models

KEY = "k3yOfTheStandIn0123456789"
USER, PARTNER = (str(uuid.UUID(int=number, version=4)) for number in (1, 2))
NOW = "2026-01-01T00:00:00.000Z"

# The method and path; the handler; the permission; the models of the request and of the answer.
ROUTES = [
    ("GET server/version", "_version", None, None, "ServerVersionResponseDto"),
    ("GET api-keys/me", "_key", "", None, "ApiKeyResponseDto"),
    ("GET users/me", "_me", "user.read", None, "UserAdminResponseDto"),
    ("GET albums", "_albums", "album.read", None, "AlbumResponseDto"),
    ("POST albums", "_create", "album.create", "CreateAlbumDto", "AlbumResponseDto"),
    ("PATCH albums/ID", "_update", "album.update", "UpdateAlbumDto", "AlbumResponseDto"),
    ("PUT albums/ID/assets", "_add", "albumAsset.create", "BulkIdsDto", "BulkIdResponseDto"),
    ("POST search/metadata", "_search", "asset.read", "MetadataSearchDto", "SearchResponseDto"),
    ("GET assets/ID/thumbnail?size=preview", "_preview", "asset.view", None, None),
]
_ID = re.compile(r"[\da-f]{8}-[\da-f-]{27}")


class Immich(ThreadingHTTPServer):
    """`before` and `after` take a request's route, and may give a status and an answer instead."""

    request_queue_size = 256

    def __init__(self, version=(3, 2, 2), is_checked=True):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.version, self.is_checked = version, is_checked
        self.user, self.permissions, self.page = USER, ["all"], 1000
        self.assets, self.pictures, self.albums = {}, {}, {}
        self.requests, self.fetched, self.faults = Counter(), [], []
        self.before = self.after = lambda route: None

    def upload(self, picture, taken, position=(None, None), **more):
        digest = hashlib.md5(str(len(self.assets)).encode(), usedforsecurity=False).digest()
        id, moment = str(uuid.UUID(bytes=digest, version=4)), f"{taken.isoformat()}.000Z"
        self.pictures[id] = picture
        self.assets[id] = {
            **dict.fromkeys(["createdAt", "updatedAt", "fileModifiedAt"], NOW),
            **dict.fromkeys(["fileCreatedAt", "localDateTime"], moment),
            **dict.fromkeys(["isArchived", "isEdited", "isFavorite", "isOffline"], False),
            **dict.fromkeys(["duration", "width", "height"]),
            **dict.fromkeys(["checksum", "thumbhash"], digest.hex()),
            "id": id,
            "ownerId": self.user,
            "type": "IMAGE",
            "visibility": "timeline",
            "isTrashed": False,
            "hasMetadata": True,
            "originalFileName": "IMG.jpg",
            "originalPath": f"/data/{id}.jpg",
            "exifInfo": dict(zip(["latitude", "longitude"], position, strict=True)),
        } | more
        return id

    def album(self, name, photos, owner=None, description=""):
        """As a person makes one. They change it by changing what this gives."""
        id = str(uuid.uuid4())
        self.albums[id] = {
            "id": id,
            "albumName": name,
            "description": description,
            "albumThumbnailAssetId": photos[0] if photos else None,
            "shared": owner is not None,
            "owner": owner or self.user,
            "photos": list(photos),
        }
        return self.albums[id]

    def respond(self, method, path, key, body):
        route = f"{method} {_ID.sub('ID', path.removeprefix('/api/'))}"
        self.requests[route] += 1
        if not (found := [each[1:] for each in ROUTES if each[0] == route]):
            return 404, {"message": f"Cannot {method} {path}"}
        handler, permission, request_model, answer_model = found[0]
        if permission is not None and key != KEY:
            return 401, {"message": "Invalid API key"}
        if permission and not {permission, "all"} & {*self.permissions}:
            return 403, {"message": f"Missing required permission: {permission}"}
        self._check(request_model, body)
        if instead := self.before(route):
            return instead
        status, answer = getattr(self, handler)(*_ID.findall(path), **body or {})
        for each in (answer if isinstance(answer, list) else [answer]) * (status < 300):
            self._check(answer_model, each)
        return self.after(route) or (status, answer)

    def _check(self, name, content):
        if not (name and self.is_checked and self.version[0] == 3):
            return
        try:
            getattr(models, name).model_validate_json(
                json.dumps(content), extra="forbid", by_name=False
            )
        except ValueError as error:
            self.faults.append(str(error))

    def _version(self):
        numbers = dict(zip(["major", "minor", "patch"], self.version, strict=True))
        return 200, numbers | ({"prerelease": None} if self.version[0] > 2 else {})

    def _key(self):
        dates = dict.fromkeys(["createdAt", "updatedAt"], NOW)
        return 200, {"id": USER, "name": "key", "permissions": self.permissions, **dates}

    def _me(self):
        return 200, {
            **_user(self.user),
            **dict.fromkeys(["createdAt", "updatedAt"], NOW),
            **dict.fromkeys(["deletedAt", "license", "storageLabel"]),
            **dict.fromkeys(["quotaSizeInBytes", "quotaUsageInBytes"]),
            **dict.fromkeys(["isAdmin", "shouldChangePassword"], False),
            "clusterGroupId": self.user,
            "oauthId": "",
            "status": "active",
        }

    def _albums(self):
        """From version 3, also those that others share."""
        found = (a for a in self.albums.values() if self.version[0] > 2 or a["owner"] == self.user)
        return 200, list(map(self._shown, found))

    def _create(self, albumName, assetIds, description=""):
        return 201, self._shown(self.album(albumName, assetIds, description=description))

    def _update(self, id, **fields):
        album = self.albums[id]
        if fields.get("albumThumbnailAssetId", album["photos"][0]) not in album["photos"]:
            return 400, {"message": "Invalid album thumbnail"}
        album.update(fields)
        return 200, self._shown(album)

    def _add(self, id, ids):
        photos = self.albums[id]["photos"]
        answer = [{"id": each, "success": each not in photos} for each in ids]
        photos += [each["id"] for each in answer if each["success"]]
        return 200, answer

    def _search(self, page=1, size=250, order="desc", withExif=False, albumIds=(), visibility=None):
        """It includes the partner's photos."""
        wanted = visibility or ("timeline" if self.version[0] < 3 else None)
        ids = self.albums[albumIds[0]]["photos"] if albumIds else self.assets
        found = [
            each
            for each in map(self.assets.get, ids)
            if not each["isTrashed"] and each["visibility"] == (wanted or each["visibility"])
        ]
        found.sort(key=lambda each: each["fileCreatedAt"], reverse=order == "desc")
        size = min(size, self.page)
        items = [
            {name: value for name, value in each.items() if withExif or name != "exifInfo"}
            for each in found[(page - 1) * size : page * size]
        ]
        empty = {"total": 0, "count": 0, "items": [], "facets": []}
        assets = empty | {"total": len(items), "count": len(items), "items": items}
        assets["nextPage"] = str(page + 1) if page * size < len(found) else None
        assets |= {"nextCursor": None} if self.version >= (3, 2) else {}
        return 200, {"albums": empty, "assets": assets}

    def _preview(self, id):
        self.fetched.append(id)
        return (200, self.pictures[id]) if self.pictures[id] else (404, {"message": "Not found"})

    def _shown(self, album):
        owner = _user(album["owner"])
        shown = {name: value for name, value in album.items() if name not in ("owner", "photos")}
        shown |= dict.fromkeys(["createdAt", "updatedAt"], NOW)
        shown |= {"assetCount": len(album["photos"]), "hasSharedLink": False}
        shown |= {"isActivityEnabled": True}
        if self.version[0] < 3:
            return shown | {"albumUsers": [], "assets": [], "owner": owner, "ownerId": owner["id"]}
        return shown | {"albumUsers": [{"role": "owner", "user": owner}]}


def _user(id):
    picture = {"avatarColor": "blue", "profileImagePath": "", "profileChangedAt": NOW}
    return {"id": id, "name": "user", "email": "user@example.com", **picture}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
        status, answer = self.server.respond(
            self.command, self.path, self.headers["x-api-key"], body
        )
        content = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(status)
        if 300 <= status < 400:
            self.send_header("Location", answer)
        self.send_header("Content-Length", len(content))
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(*arguments, **options):
    with Immich(*arguments, **options) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()
    assert not server.faults, server.faults[0]
