"""What a job may fetch, and how it treats images that fail."""

import os
from collections.abc import Iterable
from typing import Self

from groupcap.options import HostOptions, PhotoOptions
from groupcap.photos.hosts import AllowedHosts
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

    @classmethod
    def of(cls, options: HostOptions, for_training: bool = False) -> Self:
        given = PhotoOptions.of(options)
        return cls(given.max_failed, given.retry_failed, given.allow_hosts, for_training)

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
