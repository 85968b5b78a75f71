"""`--catalogue`: the products' own attributes and titles, as candidates for refinements."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa

from groupcap.captioners.english import DETERMINERS, PREPOSITIONS
from groupcap.captioners.wording import content, stems
from groupcap.inputs.columns import IMAGES
from groupcap.inputs.folders import list_tables
from groupcap.inputs.options import ReadOptions
from groupcap.inputs.products import NO_VALUES, role_of
from groupcap.inputs.rows import IMAGE_COLUMNS
from groupcap.inputs.tables import find_table
from groupcap.progress import log
from groupcap.redaction import without_secrets
from groupcap.searches.candidates import Addition, Floats
from groupcap.searches.pools import key_of, may_be_refined

# An image has a row under its name and one under its address, since the log may use either.
PRODUCTS = pa.schema({"image": pa.string(), "texts": pa.map_(pa.string(), pa.string())})

Texts = Mapping[str, str]  # by column

_LONGEST = 200  # characters
_EDGE_WORDS = DETERMINERS | PREPOSITIONS | {"and", "or", "&"}


def read_catalogue(uri: str, options: ReadOptions) -> Iterator[pa.Table]:
    table = find_table(uri, uris := list_tables(uri), [IMAGES], options)
    if unused := [
        name for name in table.columns if name not in IMAGE_COLUMNS and not _is_used(name)
    ]:
        log.info(f"--catalogue: these columns are not used: {', '.join(unused)[:200]}")
    for batch in table.batches(uris):
        names = list(filter(_is_used, batch.columns))
        batch = batch.where([isinstance(c, str) and c.strip() for c in batch.columns["image"]])
        rows = []
        for row, image in enumerate(batch.images(options.images)):
            cells = ((name.lower(), batch.columns[name][row]) for name in names)
            texts = [
                (name, key_of(cell[:_LONGEST])) for name, cell in cells if isinstance(cell, str)
            ]
            for each in {image.name, without_secrets(image.address)}:
                rows.append({"image": each, "texts": texts})
        yield pa.Table.from_pylist(rows, PRODUCTS)


def catalogue_candidates(
    query: str, products: Sequence[Texts], is_english: bool
) -> list[tuple[Addition, Floats]]:
    """`products` are the results'. Another language's word order is known only from a title."""
    having = defaultdict(set)
    for number, texts in enumerate(products):
        for column, text in texts.items():
            if role_of(column) == "title":
                found = list(_in_title(query, text, is_english))
            elif not (is_english and _is_value(text, query)):
                found = []
            elif role_of(column) == "category":
                found = [Addition(noun=text, replaces=1)]
            else:
                found = [Addition(text, is_preferred=True)]
            for candidate in found:
                having[candidate].add(number)
    everything = np.arange(len(products))
    return [(each, np.isin(everything, [*having[each]]).astype(float)) for each in sorted(having)]


def _is_used(column: str) -> bool:
    """A shop's tags are often for itself: "clearance"."""
    return role_of(column) not in (None, "tags")


def _in_title(query: str, title: str, is_english: bool) -> Iterator[Addition]:
    """The words beside the query's own. In English, any word before its noun is one too."""
    words = re.findall(r"[^\s,;:|/()]+", title)
    ours, theirs = ([tuple(stems(word)) for word in each] for each in (query.split(), words))
    for start in range(len(words)):
        if is_english and theirs[start] == ours[-1]:
            yield from (
                Addition(w, is_preferred=True) for w in words[:start] if _is_value(w, query)
            )
        if theirs[start : (end := start + len(ours))] == ours:
            for size in (1, 2):
                before, after = words[max(0, start - size) : start], words[end : end + size]
                if _is_value(" ".join(before), query):
                    yield Addition(" ".join(before), is_preferred=size == 1)
                if _is_value(" ".join(after[-1:]), query) and (size == 2 or len(after[0]) > 3):
                    yield Addition(after=" ".join(after), is_preferred=size == 1 and not is_english)


def _is_value(text: str, query: str) -> bool:
    """A few real words that the query lacks."""
    words = text.split()
    if not 1 <= len(words) <= 3 or text in NO_VALUES or re.search(r"\d", text) or len(text) < 3:
        return False
    is_new = not content(text) & content(query) and not {words[0], words[-1]} & _EDGE_WORDS
    return is_new and may_be_refined(text)
