"""The one server whose photos need a key: the Immich that an output was made from.

The output names that server, with a seal that only the key can make. So the key goes nowhere else,
even if the output came from a stranger.
"""

import hmac
import json
import os

from groupcap.storage import files

KEY = "IMMICH_API_KEY"  # each process reads it for itself, so that it is never passed on
HEADER = "x-api-key"

_FILE = "_immich/server.json"


def key() -> str:
    return os.environ.get(KEY, "").strip()


def note_server(out: str, photos: str) -> None:
    """`photos` is what the addresses of its photos start with."""
    files.write(f"{out}/{_FILE}", json.dumps({"photos": photos, "seal": _seal(photos)}).encode())


def server_of(out: str) -> tuple[str, bool] | None:
    """What `note_server` was given, if it was; and whether the key is the one that it had."""
    if not files.exists(uri := f"{out}/{_FILE}"):
        return None
    with files.damage_named(uri):
        noted = json.loads(files.read(uri))
        return noted["photos"], bool(key()) and noted["seal"] == _seal(noted["photos"])


def _seal(address: str) -> str:
    return hmac.new(os.fsencode(key()), address.encode(), "sha256").hexdigest()
