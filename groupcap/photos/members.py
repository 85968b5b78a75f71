"""The address of an image inside an archive, which one request for a range of bytes can read."""

import re
from typing import NamedTuple

_MEMBER = re.compile(r"(.+\.tar)/bytes=(\d{1,15})-(\d{1,15})/.+", re.DOTALL | re.IGNORECASE)


class Member(NamedTuple):
    archive: str
    start: int
    end: int  # just past its last byte

    def address(self, name: str) -> str:
        """It lies under the archive's own, so that `forget` takes the archive as a folder."""
        return f"{self.archive}/bytes={self.start}-{self.end}/{name.rpartition('/')[2]}"


def member_at(address: str) -> Member | None:
    found = _MEMBER.fullmatch(address)
    return Member(found[1], int(found[2]), int(found[3])) if found else None
