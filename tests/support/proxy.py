"""A proxy in front of the S3 server, which counts requests and can be made to misbehave."""

import http.client
import re
import threading
from collections import Counter
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

HANG_UP = "hang up"
LOSE_ANSWER = "lose the answer"  # after the server has done what was asked
_CODES = {
    301: "PermanentRedirect",
    400: "ExpiredToken",
    403: "AccessDenied",
    500: "InternalError",
    503: "SlowDown",
}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        super().setup()
        self.upstream = http.client.HTTPConnection("127.0.0.1", self.server.upstream_port)

    def finish(self):
        self.upstream.close()

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests["LIST" if "list-type=" in self.path else self.command] += 1
        fault = self.signature_fault() or self.server.fault(self.command, unquote(self.path))
        if fault == HANG_UP:
            self.close_connection = True
            return
        if fault and fault != LOSE_ANSWER:
            status, headers = fault, {}
            content = f"<Error><Code>{_CODES.get(fault, 'Unknown')}</Code></Error>".encode()
        else:  # the Host header stays as it is, since it is signed
            self.upstream.request(self.command, self.path, body, dict(self.headers))
            answer = self.upstream.getresponse()
            status, headers, content = answer.status, dict(answer.headers), answer.read()
            headers.pop("Transfer-Encoding", None)
        if fault == LOSE_ANSWER:
            self.close_connection = True
            return
        if self.server.region:
            headers["x-amz-bucket-region"] = self.server.region
        self.send_response_only(status)
        for name, value in ({"Content-Length": len(content)} | headers).items():
            self.send_header(name, value)
        with suppress(ConnectionError):
            self.end_headers()
            if self.command == "GET" and self.server.is_slow(unquote(self.path)):
                content = self.trickle(content)
            self.wfile.write(b"" if self.command == "HEAD" else content)

    def trickle(self, content):
        """Send a byte a second, so that no client times out, and return what is left to send."""
        self.server.waiting.add(port := self.client_address[1])
        try:
            while content and not self.server.hurry.wait(1):
                self.wfile.write(content[:1])
                content = content[1:]
        finally:
            self.server.waiting.discard(port)
        if self.server.fault(self.command, unquote(self.path)):  # it began meanwhile
            self.close_connection = True
            return b""
        return content

    def signature_fault(self):
        if signed := re.search(
            r"Credential=([^/]+)/\d+/([^/]+)/", self.headers["Authorization"] or ""
        ):
            if self.server.has_expired(signed[1]):
                return 400
            if self.server.region not in (None, signed[2]):
                return 301
        return None

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay


class _Server(ThreadingHTTPServer):
    request_queue_size = 512

    def handle_error(self, request, address):
        pass  # clients are killed on purpose


@contextmanager
def s3_proxy(upstream_port):
    """Set `fault` to a function of method and path that gives None, a status or a named fault.

    With `region` set, it redirects requests signed for another, as AWS does. `has_expired` is a
    function of a request's access key. A download whose path `is_slow` does not finish until the
    event `hurry` is set, and `waiting` has the clients' ports of such downloads.
    """
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.upstream_port, server.requests = upstream_port, Counter()
        server.fault = lambda method, path: None
        server.region, server.has_expired = None, lambda access_key: False
        server.is_slow, server.hurry, server.waiting = lambda path: False, threading.Event(), set()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.hurry.set()
        server.shutdown()
