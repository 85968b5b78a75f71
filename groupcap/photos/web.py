"""Fetch images over HTTP, with limits on time, size, redirects and the hosts that are reached."""

import asyncio
import email.utils
import re
import socket
import string
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any
from urllib.parse import quote
from weakref import WeakValueDictionary

import aiohttp
from yarl import URL

from groupcap import limits
from groupcap.photos import keyed
from groupcap.photos.failures import ImageError, Reason
from groupcap.photos.fetched import Fetched
from groupcap.photos.policy import ReadPolicy, is_public

AGENT = "groupcap"
BACKOFF_SECONDS = (0.5, 2.0)  # before the second and third attempts
LONGEST_PAUSE = 30  # a server that asks for more is left until the next run
CONNECTIONS_A_HOST = 8  # in each process; a host that the user allows has no limit of its own

_OPT_OUTS = {"noai", "noimageai", "noindex", "noimageindex", "none"}
_TAKE_A_VALUE = {"unavailable_after", "max-snippet", "max-image-preview", "max-video-preview"}
_HOST_AND_REST = re.compile(r"((?:\w+:)?//[^/?#]*)?(.*)", re.DOTALL)
_NOT_PUBLIC = "not a public address"


class _TryAgain(ImageError):
    def __init__(self, reason: Reason, detail: str, pause: float = 0) -> None:
        super().__init__(reason, detail)
        self.pause = pause


class WebClient:
    """An HTTP client for images. Create, use and close it in one event loop."""

    def __init__(self, slots: asyncio.Semaphore) -> None:
        self._slots = slots
        self._host_slots: WeakValueDictionary[str | None, asyncio.Semaphore] = WeakValueDictionary()
        # Two pools, so that a connection to an allowed host never serves another request.
        self._guarded, self._trusting = _session(socket_factory=_public_socket), _session()

    async def close(self) -> None:
        await self._guarded.close()
        await self._trusting.close()

    async def get(self, address: str, policy: ReadPolicy) -> Fetched:
        for backoff in BACKOFF_SECONDS:
            try:
                return await self._attempt(address, policy)
            except _TryAgain as error:
                if error.pause > LONGEST_PAUSE:
                    raise
                await asyncio.sleep(max(backoff, error.pause))
        return await self._attempt(address, policy)

    async def _attempt(self, address: str, policy: ReadPolicy) -> Fetched:
        """Request an image once, following redirects.

        One deadline covers all the redirects. Time spent waiting for a free connection does not
        count.
        """
        seconds, host = limits.WEB_SECONDS, None
        try:
            url = _exact_url(address)
            for redirects in range(1 + limits.REDIRECTS):
                if url.scheme not in ("http", "https") or not (host := url.raw_host):
                    raise ImageError(Reason.BAD_ADDRESS, "it leads to no http or https address")
                is_allowed = url in policy.allowed_hosts
                is_keyed = bool(policy.keyed_at and str(url).startswith(policy.keyed_at))
                headers = {keyed.HEADER: keyed.key()} if is_keyed and not redirects else {}
                if policy.only_under is not None and not is_allowed:
                    raise ImageError(Reason.BLOCKED, f"{host} is not in GROUPCAP_ALLOW_HOSTS")
                session = self._trusting if is_allowed or is_keyed else self._guarded
                host_slots = self._host_slots.setdefault(
                    host, asyncio.Semaphore(CONNECTIONS_A_HOST)
                )
                async with asyncio.Semaphore() if is_allowed else host_slots, self._slots:
                    started = time.monotonic()
                    async with (
                        asyncio.timeout(seconds),
                        session.get(url, headers=headers, allow_redirects=False) as response,
                    ):
                        if not (300 <= response.status < 400 and "Location" in response.headers):
                            return await _read(response, policy)
                    seconds -= time.monotonic() - started
                url = url.join(_exact_url(response.headers["Location"]))
            raise ImageError(Reason.BAD_ADDRESS, f"more than {limits.REDIRECTS} redirects")
        except TimeoutError:
            detail = f"not received in {limits.WEB_SECONDS:g} seconds"
            raise ImageError(Reason.TIMEOUT, detail) from None
        except (aiohttp.ClientSSLError, aiohttp.ClientConnectorDNSError) as error:
            raise ImageError(Reason.UNREACHABLE, type(error).__name__) from None
        except ValueError as error:
            raise ImageError(Reason.BAD_ADDRESS, type(error).__name__) from None
        except (aiohttp.ClientError, OSError) as error:
            if _NOT_PUBLIC in str(getattr(error, "os_error", "")):
                detail = f"{host} is {_NOT_PUBLIC}; if it is yours, add --allow-host {host}"
                raise ImageError(Reason.BLOCKED, detail) from None
            raise _TryAgain(Reason.UNREACHABLE, type(error).__name__) from None


def opts_out(headers: Iterable[str]) -> bool:
    """Whether any X-Robots-Tag header opts out. Rules after `NAME:` bind only that user agent."""
    for header in headers:
        agent = AGENT
        for rule in header.lower().split(","):
            name, colon, rest = map(str.strip, rule.partition(":"))
            if colon and name not in _TAKE_A_VALUE and re.fullmatch(r"[\w*.-]+", name):
                agent, name = name, rest
            if agent in (AGENT, "*") and name in _OPT_OUTS:
                return True
    return False


def _session(**connector: Any) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, **connector),
        headers={"User-Agent": AGENT},
        cookie_jar=aiohttp.DummyCookieJar(),
    )


def _public_socket(found: tuple[Any, ...]) -> socket.socket:
    """A socket for a resolved address, which must be public.

    The check is on the IP address that is connected to, so no DNS answer can get round it.
    """
    family, kind, protocol, _, (ip, *_) = found
    if not is_public(ip):
        raise PermissionError(_NOT_PUBLIC)
    return socket.socket(family, kind, protocol)


def _exact_url(address: str) -> URL:
    """The URL, with only what HTTP cannot carry escaped. Other changes could break a signature."""
    parts = _HOST_AND_REST.fullmatch(address)
    assert parts is not None
    host = str(URL(parts[1])) if parts[1] else ""  # in its normal form
    return URL(host + quote(parts[2], safe=string.punctuation), encoded=True)


async def _read(response: aiohttp.ClientResponse, policy: ReadPolicy) -> Fetched:
    status = response.status
    if status >= 500 or status in (408, 429):
        pause = _seconds_until(response.headers.get("Retry-After", ""))
        raise _TryAgain(Reason.SERVER_ERROR, f"HTTP {status}", pause)
    if status not in (200, 203):
        reason = Reason.REFUSED if status in (401, 403) else Reason.NOT_FOUND
        raise ImageError(reason, f"HTTP {status}")
    opted_out = opts_out(response.headers.getall("X-Robots-Tag", []))
    if opted_out and policy.for_training:
        raise ImageError(Reason.OPTED_OUT, "its X-Robots-Tag asks not to be used")
    too_large = ImageError(Reason.TOO_LARGE, f"more than {limits.WEB_BYTES:,} bytes")
    if (response.content_length or 0) > limits.WEB_BYTES:
        raise too_large
    body = bytearray()
    async for chunk in response.content.iter_chunked(2**18):
        body += chunk
        if len(body) > limits.WEB_BYTES:
            raise too_large
    return Fetched(bytes(body), opted_out)


def _seconds_until(retry_after: str) -> float:
    """The wait that a Retry-After header asks for, which it gives in seconds or as a date."""
    with suppress(ValueError, OverflowError):
        if retry_after.strip().isdecimal():
            return float(retry_after)
        return email.utils.parsedate_to_datetime(retry_after).timestamp() - time.time()
    return 0
