"""The words that no captioner may say. `barred.txt` has the list and its format."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Self

from groupcap.captioners.wording import is_link

_BUILT_IN = Path(__file__).with_name("barred.txt")
_PERSON = "PERSON"
_PEOPLE = """adult athlete babies baby boy bride child children couple crowd dancer families family
    father female folk friend gentleman gentlemen girl groom group guy infant kid ladies lady male
    man men model mother musician people performer person player singer soldier student teen
    teenager toddler tourist woman women worker youth"""


class Barred:
    def __init__(self, lines: Iterable[str]) -> None:
        entries = (line.partition("#")[0] for line in lines)
        self._runs = {run for entry in entries for run in _runs(entry)}
        self._longest = max(map(len, self._runs), default=0)
        self._starts = {run[0] for run in self._runs}
        self.first_words = {run[0] for run in self._runs if len(run) > 1}
        self.last_words = {run[-1] for run in self._runs if len(run) > 1}

    @classmethod
    def default(cls, extra: Iterable[str] = ()) -> Self:
        return cls([*_BUILT_IN.read_text("utf-8").splitlines(), *extra])

    def count(self, text: str) -> int:
        """How many barred runs of words `text` holds."""
        found = words(text)
        return sum(
            _matches(tuple(found[start:end]), self._runs)
            for start in range(len(found))
            if found[start] in self._starts
            for end in range(start + 1, min(len(found), start + self._longest) + 1)
        )


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def _matches(run: tuple[str, ...], barred: set[tuple[str, ...]]) -> bool:
    if run in barred:
        return True
    return len(run) > 2 and not is_link(run[-2]) and (*run[:-2], "*", run[-1]) in barred


def _runs(entry: str) -> Iterator[tuple[str, ...]]:
    """Each run of words that an entry bars. `*` is any describing word."""
    if entry.split()[-1:] == [_PERSON]:
        start, lasts = words(entry)[:-1], _PEOPLE.split()
        starts = [start, [*start, "*"]]
    else:
        starts, lasts = [words(entry)[:-1]], words(entry)[-1:]
    for last in lasts:
        yield from ((*start, last + ending) for start in starts for ending in ("", "s"))
