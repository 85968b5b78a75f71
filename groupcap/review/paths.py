"""A page may be mailed, so it says where a photo lies only below the folder that has them all."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from groupcap.redaction import redacted


@dataclass(frozen=True)
class Paths:
    root: str | None  # None if no photo is local

    @classmethod
    def of(cls, addresses: Iterable[str]) -> Self:
        folders = {each.rpartition("/")[0] or "/" for each in addresses if each.startswith("/")}
        return cls(os.path.commonpath(folders) if folders else None)

    def short(self, path: str) -> str:
        """Of a path that is not below a root worth the name, only the last two parts are said."""
        if not path.startswith("/"):
            return str(redacted(path))
        if self.root not in (None, "/") and path.startswith(f"{self.root}/"):
            return path.removeprefix(f"{self.root}/")
        return "/".join(path.split("/")[-2:]).lstrip("/")

    def within(self, message: str, path: str) -> str:
        """A message about that path."""
        return str(redacted(message.replace(path, self.short(path))))
