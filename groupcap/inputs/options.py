"""The user's say in how an input is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from groupcap.errors import InputError
from groupcap.inputs.columns import Naming
from groupcap.inputs.text import check_encoding
from groupcap.options import InputOptions, TableOptions
from groupcap.photos.address import is_web
from groupcap.storage import files
from groupcap.storage.files import Location


@dataclass(frozen=True)
class ReadOptions:
    images: str | None = None  # where relative paths start
    columns: Mapping[str, str] | None = None  # from our names to the user's
    encoding: str | None = None
    exclude: Sequence[str] = ()  # patterns, for a folder of photos
    follow_links: bool = False

    @classmethod
    def of(cls, options: TableOptions) -> Self:
        return cls.checked(**vars(InputOptions.of(options)))

    @classmethod
    def checked(
        cls,
        images: Location | None,
        columns: Mapping[str, str] | None,
        encoding: str | None,
        exclude: Sequence[str] = (),
        follow_links: bool = False,
    ) -> Self:
        Naming(columns)
        check_encoding(encoding)
        root = None if images is None else _image_root(images)
        patterns = [exclude] if isinstance(exclude, str) else list(exclude)
        return cls(root, columns, encoding, patterns, follow_links)


def _image_root(images: Location) -> str:
    if isinstance(images, str) and is_web(images):
        return images.rstrip("/")
    root = files.absolute(images)
    if not files.is_s3(root) and not files.is_folder(root):
        raise InputError(f"--images {root}: no such folder")
    return root
