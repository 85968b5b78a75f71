"""A catalogue's attributes and titles, as candidates for a query's refinements."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from groupcap.captioners.english import DETERMINERS, LEADING, PREPOSITIONS, paired
from groupcap.captioners.wording import content, stems
from groupcap.inputs.products import NO_VALUES, role_of
from groupcap.searches import attributes
from groupcap.searches.additions import Addition, Query
from groupcap.searches.intents import Floats
from groupcap.searches.spellings import key_of, may_be_refined

Texts = Mapping[str, str]  # a product's cells, by column, as the catalogue has them

_EDGE_WORDS = DETERMINERS | PREPOSITIONS | {"and", "or", "&"}
_KINDS = {"colour": "colou?r", "pattern": "pattern|print", "material": "material|fabric"}
_KINDS["brand"] = "brand"
_PART = re.compile("sleeve|neck|fit$")  # "long" under `sleeve` is "long sleeve"
_WHOSE = paired("""men:men's man:men's mens:men's male:men's m:men's women:women's woman:women's
    womens:women's female:women's f:women's w:women's ladies:women's boy:boys' boys:boys'
    girl:girls' girls:girls' kid:kids' kids:kids' children:kids' baby:baby infant:baby
    toddler:toddler unisex:unisex""")
_OF_A_TITLE = 0.5  # the cost of a word that is not said to be an attribute


def shop_candidates(
    query: str, products: Sequence[Texts], is_english: bool
) -> list[tuple[Addition, Floats]]:
    """`products` are the results'. In another language only a title shows where a word goes."""
    thing = " ".join(Query.of(query).thing) if is_english else query
    having = defaultdict(set)
    for number, texts in enumerate(products):
        for column, cell in texts.items():
            if role_of(column) == "title":
                found = list(_in_title(column, thing, key_of(cell), is_english))
            else:
                values = re.split(r"[,;|]", cell) if is_english else []
                found = [_of_value(column, each.strip()) for each in values]
            for each in found:
                if _is_value(each.before or each.noun or each.after.rpartition(" ")[2], query):
                    having[each].add(number)
    merged: dict[Addition, tuple[Addition, set[int]]] = {}  # "Red" and "RED" are one value
    for each in sorted(having, key=lambda each: (-len(having[each]), each)):
        merged.setdefault(each._replace(facet=("", "")), (each, set()))[1].update(having[each])
    everything = np.arange(len(products))
    return [(each, np.isin(everything, [*some]).astype(float)) for each, some in merged.values()]


def has_words(text: str, products: Sequence[Texts]) -> bool:
    """Whether some product's cells have all of them, each whole."""
    wanted = {word.removesuffix("s") for word in re.findall(r"\w+", text)}
    cells = (" ".join(texts.values()).lower() for texts in products)
    return any(wanted <= {w.removesuffix("s") for w in re.findall(r"\w+", c)} for c in cells)


def _of_value(column: str, value: str) -> Addition:
    """A value that is a product's name, as "boots" is, takes the place of the query's noun."""
    role, facet, text = role_of(column), (column, value), key_of(value.rpartition(">")[2])
    if role == "audience":
        return Addition(role, facet, _WHOSE.get(text.replace("'", ""), ""))
    kind = next((k for k, name in _KINDS.items() if re.search(name, column.lower())), column)
    if role == "category" or (kind == column and attributes.noun_for(text.rpartition(" ")[2])):
        return Addition("noun", facet, noun=text)
    if (part := _PART.search(column.lower())) and part[0] not in text and text not in NO_VALUES:
        text = f"{text} {part[0]}"
    return Addition(kind, facet, text)


def _in_title(column: str, thing: str, title: str, is_english: bool) -> Iterator[Addition]:
    """The words beside the query's own. In English, any word before its noun is one too."""
    words = re.findall(r"[^\s,;:|/()]+", title)
    ours, theirs = ([tuple(stems(word)) for word in each] for each in (thing.split(), words))
    for start in range(len(words)):
        if is_english and theirs[start] == ours[-1]:
            yield from (_of_a_title(column, word) for word in words[:start] if word not in LEADING)
        if theirs[start : (end := start + len(ours))] == ours:
            for size in (1, 2):
                before = " ".join(words[max(0, start - size) : start])
                if before not in LEADING:
                    yield _of_a_title(column, before)
                if len(after := " ".join(words[end : end + size])) > 3:
                    cost = _OF_A_TITLE * (size + is_english)
                    yield Addition(f"after {after}", (column, after), after=after, cost=cost)


def _of_a_title(column: str, text: str) -> Addition:
    kind = attributes.kind_of(text) or text
    return Addition(kind, (column, text), text, cost=_OF_A_TITLE * len(text.split()))


def _is_value(text: str, query: str) -> bool:
    """A few real words that the query lacks."""
    words = text.split()
    if not 1 <= len(words) <= 3 or text in NO_VALUES or re.search(r"\d", text) or len(text) < 3:
        return False
    is_new = not content(text) & content(query) - {"s"}
    return is_new and not {words[0], words[-1]} & _EDGE_WORDS and may_be_refined(text)
