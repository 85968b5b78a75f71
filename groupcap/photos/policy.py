"""What a job may fetch, and how it treats images that fail."""

import ipaddress
import os
from collections.abc import Iterable
from contextlib import suppress
from typing import Self

from yarl import URL

from groupcap.errors import InputError
from groupcap.options import HostOptions, PhotoOptions
from groupcap.photos import keyed
from groupcap.progress import log
from groupcap.storage import files


class ReadPolicy:
    def __init__(
        self,
        max_failed: float = PhotoOptions.max_failed,
        retry_failed: bool = False,
        allow_hosts: Iterable[str] = (),
        for_training: bool = False,
    ) -> None:
        self.max_failed = max_failed  # the share of first attempts beyond which the job stops
        self.retry_failed = retry_failed  # try again what an earlier run found dead or broken
        self.allowed_hosts = AllowedHosts(allow_hosts)
        self.for_training = for_training  # if so, images whose servers opt out are not used
        # For a model in MLflow: the only folders and S3 prefixes to read. It then reaches no other
        # hosts than the allowed ones either.
        self.only_under: list[str] | None = None
        self.keyed_at: str | None = None  # the addresses under it are fetched with Immich's key

    @classmethod
    def of(cls, options: HostOptions, for_training: bool = False) -> Self:
        given = PhotoOptions.of(options)
        return cls(given.max_failed, given.retry_failed, given.allow_hosts, for_training)

    def for_output(self, out: str) -> Self:
        """If the output was made from Immich, also reach the photos there."""
        if server := keyed.server_of(out):
            photos_at, has_key = server
            if has_key:
                self.keyed_at = f"{photos_at}/"
            else:
                log.warning(f"to see its photos, set {keyed.KEY} as for the last `groupcap immich`")
        return self

    def may_read(self, address: str) -> bool:
        """Of a path or an S3 address."""
        if self.only_under is None:
            return True
        if "\0" in address or ".." in address.split("/"):
            return False
        place, *folders = (
            each if files.is_s3(each) else os.path.realpath(each)
            for each in (address, *self.only_under)
        )
        return any(place.startswith(f"{folder.rstrip('/')}/") for folder in folders)


def hosts_in_environment() -> list[str]:
    """For callers that have no option to give them by."""
    return os.environ.get("GROUPCAP_ALLOW_HOSTS", "").replace(",", " ").split()


# ---- Which hosts a web address may lead to. The addresses in a click log cannot be trusted.

# IPv6 addresses that stand for the IPv4 address in their last 32 bits.
_IPV4_INSIDE = [ipaddress.ip_network(n) for n in ("::/96", "::ffff:0:0/96", "64:ff9b::/96")]
_GLOBAL_UNICAST = ipaddress.ip_network("2000::/3")
_PROTOCOL_USE = ipaddress.ip_network("192.0.0.0/24")  # which older Pythons count as global


def is_public(ip: str) -> bool:
    """False for loopback, link-local, private and every other address of special use."""
    address = ipaddress.ip_address(ip)
    if isinstance(address, ipaddress.IPv6Address):
        if any(address in network for network in _IPV4_INSIDE):
            address = ipaddress.IPv4Address(int(address) % 2**32)
        elif address.sixtofour:
            address = address.sixtofour
        elif address not in _GLOBAL_UNICAST:
            return False
    return address.is_global and not address.is_multicast and address not in _PROTOCOL_USE


class AllowedHosts:
    """The hosts given with `--allow-host`, each as HOST or HOST:PORT. They need not be public."""

    def __init__(self, names: str | Iterable[str] = ()) -> None:
        self._hosts = {_parsed(name) for name in ([names] if isinstance(names, str) else names)}

    def __contains__(self, url: URL) -> bool:
        return not self._hosts.isdisjoint([(url.raw_host, None), (url.raw_host, url.port)])


def _parsed(name: str) -> tuple[str | None, int | None]:
    with suppress(ValueError):
        bare_ipv6 = name.count(":") > 1 and "[" not in name and "/" not in name
        url = URL(f"//[{name}]" if bare_ipv6 else f"//{name}")
        if url.raw_host and not set(name) & set("/*@?#, "):
            return url.raw_host, url.explicit_port
    raise InputError(f"--allow-host takes one HOST or HOST:PORT, not {name!r}")
