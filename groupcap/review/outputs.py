"""The output that a page shows, and the folder that its decisions go to."""

from dataclasses import dataclass
from typing import Any, Self

from groupcap.errors import InputError
from groupcap.photos import keyed
from groupcap.results import nights
from groupcap.results.published import Published
from groupcap.results.single_file import is_file_name
from groupcap.review.sheet import Sheet
from groupcap.storage import files


@dataclass(frozen=True)
class Output:
    published: Published
    summary: dict[str, Any]
    root: str  # where `_decisions/` lies

    @classmethod
    def find(cls, uri: str) -> Self:
        """`uri` is what `--out` was, or one date under it. Of several dates the last is taken."""
        output = Sheet(uri).output if is_file_name(uri) else Published(uri)
        if not files.is_folder(output.folder):
            problem = "was not written by this release" if files.exists(uri) else "does not exist"
            raise InputError(f"{uri} {problem}; give what `caption --out` wrote")
        if found := output if output.is_whole() else nights.last_published(output.folder):
            return cls.at(found)
        raise InputError(
            f"{uri} is not the finished output of caption or nightly: it has no _SUCCESS"
        )

    @staticmethod
    def is_at(folder: str) -> bool:
        return files.exists(f"{folder}/_run.json") or nights.last_published(folder) is not None

    @classmethod
    def at(cls, published: Published) -> Self:
        summary, folder = published.summary(), published.folder
        is_a_night = folder.endswith(f"/date={summary.get('date')}")
        return cls(published, summary, files.parent(folder) if is_a_night else folder)

    @property
    def kind(self) -> str:
        return str(self.summary.get("kind", "groups"))

    @property
    def is_from_immich(self) -> bool:
        return keyed.server_of(self.root) is not None

    @property
    def name(self) -> str:
        if self.is_from_immich:  # whose usual folder is named for a user's id
            return "Immich"
        name = self.root.rpartition("/")[2]
        return name[1:].removesuffix(".groupcap") if name.endswith(".groupcap") else name

    def previous(self) -> Published | None:
        """The night that this one was compared with, if that is still there."""
        date = self.summary.get("previous_date")
        return nights.published(self.root, date) if date else None
