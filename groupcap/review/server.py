"""A sitting over HTTP, on loopback, for the one browser that was given its address.

Every path starts with a token. It is no cookie, which other ports of this machine would be sent.
The Host and Origin headers must be the server's own, so that no web site can use it.
"""

import hmac
import json
import secrets
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from groupcap.errors import GroupcapError, InputError
from groupcap.photos.failures import ImageError
from groupcap.progress import log
from groupcap.redaction import redacted
from groupcap.review.sitting import Sitting

_SIDES = {"small": 240, "cover": 640, "large": 1600}  # pixels
_LARGEST_REQUEST = 2**20  # bytes
_TEXT = "text/plain; charset=utf-8"
_HEADERS = {
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@contextmanager
def serving(sitting: Sitting, port: int = 0) -> Iterator[str]:
    """Give the page's address."""
    try:
        server = _Server(sitting, port)
    except OSError as error:
        raise InputError(f"--port {port}: {error.strerror}") from error
    with server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://{server.hosts[0]}/{server.token}/"
        finally:
            server.shutdown()


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 128

    def __init__(self, sitting: Sitting, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.sitting, self.token = sitting, secrets.token_urlsafe(24)
        self.hosts = [f"{name}:{self.server_address[1]}" for name in ("127.0.0.1", "localhost")]


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 60

    def do_GET(self) -> None:
        with suppress(ConnectionError, TimeoutError):  # the page has moved on
            self._send(*self._answer())

    do_POST = do_GET

    def log_message(self, *arguments: Any) -> None:
        """Nothing, since each path has the token in it."""

    def _answer(self) -> tuple[HTTPStatus, str, bytes]:
        token, _, rest = self.path.removeprefix("/").partition("/")
        if not self._is_allowed(token):
            return HTTPStatus.FORBIDDEN, _TEXT, b"Open the address that groupcap review printed."
        try:
            url = urlsplit(rest)
            given = self._body() if self.command == "POST" else dict(parse_qsl(url.query))
            return HTTPStatus.OK, *self._route(url.path, given)
        except ImageError as error:
            return HTTPStatus.NOT_FOUND, _TEXT, error.reason.replace("_", " ").encode()
        except GroupcapError as error:
            is_refused = isinstance(error, InputError)  # so the page need not send it again
            status = HTTPStatus.CONFLICT if is_refused else HTTPStatus.SERVICE_UNAVAILABLE
            return status, _TEXT, redacted(str(error)).encode(errors="replace")
        except (LookupError, TypeError, ValueError):
            log.debug("a request was not understood", exc_info=True)
            return HTTPStatus.BAD_REQUEST, _TEXT, b"the request was not understood"

    def _is_allowed(self, token: str) -> bool:
        """A browser gives the Origin of every POST, and of no GET that a page makes of itself."""
        host = self.headers["Host"]
        origins = [f"http://{host}", *([None] if self.command == "GET" else [])]
        is_known = hmac.compare_digest(token.encode(), self.server.token.encode())
        return is_known and host in self.server.hosts and self.headers["Origin"] in origins

    def _body(self) -> Any:
        if not 0 <= (length := int(self.headers["Content-Length"])) <= _LARGEST_REQUEST:
            raise ValueError(length)
        return json.loads(self.rfile.read(length))

    def _route(self, path: str, given: Any) -> tuple[str, bytes]:
        sitting = self.server.sitting
        match self.command, path, given:
            case "GET", "", _:
                return _html(sitting.page())
            case "GET", "photo", {"id": item, "name": name, "size": size}:
                return "image/jpeg", sitting.photo(item, name, _SIDES[size])
            case "GET", "news", {"seen": seen}:
                return _json(sitting.news(int(seen)))
            case "POST", "cards", {"ids": list(ids), "isWhole": bool(is_whole)}:
                return _html(sitting.cards(ids, is_whole))
            case "POST", "decide", {"id": str(item), "kind": str(kind), "value": str(value)}:
                return _json(sitting.decide(item, kind, value, int(given["seen"])))
            case "POST", "undo", {"id": str(item), "step": str(step)}:
                return _json(sitting.undo(item, step, int(given["seen"])))
        raise LookupError(path)

    def _send(self, status: HTTPStatus, kind: str, body: bytes) -> None:
        cache = "private, max-age=600" if kind.startswith("image/") else "no-store"
        self.send_response(status)
        own = {"Content-Type": kind, "Content-Length": str(len(body)), "Cache-Control": cache}
        for name, value in (_HEADERS | own).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


def _html(text: str) -> tuple[str, bytes]:
    return "text/html; charset=utf-8", text.encode(errors="replace")


def _json(answer: dict[str, Any]) -> tuple[str, bytes]:
    return "application/json", json.dumps(answer).encode()
