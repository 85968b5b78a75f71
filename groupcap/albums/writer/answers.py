"""`_answers/`: what a writer has said, so that no album is paid for twice.

Each answer is saved as it arrives, in its owner's folder. The next reader makes one file of them.
"""

import hashlib
import json
import uuid
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import NamedTuple

from groupcap.errors import InputError
from groupcap.storage import files
from groupcap.storage.formats import read_manifest

FOLDER = "_answers"
FORMAT_VERSION = 1

_SAME_ALBUM = 0.7  # of the photos of each, for an answer to outlast a few new photos


class Answer(NamedTuple):
    question: str  # its digest
    photos: list[str]  # the album's sample, by the hashes of their bytes
    title: str
    english: str
    embedding: str  # of `english`, a byte a number, in hexadecimal


class Answers:
    """Those in one folder."""

    def __init__(self, folder: str) -> None:
        names = [each.path for each in files.children(folder)[0] if each.path.endswith(".jsonl")]
        uris = [f"{folder}/{name}" for name in sorted(names)]
        found = {repr(each): each for some in files.in_threads(_read, uris) for each in some}
        self._with_photo: dict[str, list[Answer]] = {}
        for _, answer in sorted(found.items()):
            for photo in answer.photos:
                self._with_photo.setdefault(photo, []).append(answer)
        self._folder, self._uris, self._all = folder, uris, found.values()

    def find(self, question: str | None, photos: Collection[str]) -> Answer | None:
        """To that question or to any: the one for the most of those photos."""

        def share(answer: Answer) -> float:
            return len({*photos} & {*answer.photos}) / max(len({*photos}), len(answer.photos))

        some = (a for photo in sorted(photos) for a in self._with_photo.get(photo, ()))
        best = max((a for a in some if question in (None, a.question)), key=share, default=None)
        return best if best and share(best) >= _SAME_ALBUM else None

    def gather(self) -> None:
        if len(self._uris) > 1:
            save(self._folder, self._all)
            files.in_threads(files.delete, self._uris)


def folder_of(root: str, owner: str) -> str:
    """`root` is an output folder, or the prefix of the nights."""
    return f"{root}/{FOLDER}/{hashlib.blake2b(owner.encode(), digest_size=12).hexdigest()}"


def save(folder: str, answers: Iterable[Answer]) -> None:
    rows = ({"format_version": FORMAT_VERSION, **each._asdict()} for each in answers)
    lines = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    files.write(f"{folder}/{uuid.uuid4().hex}.jsonl", lines.encode())


def _read(uri: str) -> list[Answer]:
    content = b""
    with suppress(InputError):  # another night's job has gathered it
        content = files.read(uri)
    with files.damage_named(uri):
        rows = (read_manifest(line, uri, FORMAT_VERSION) for line in content.splitlines())
        return [Answer(*(row[name] for name in Answer._fields)) for row in rows]
