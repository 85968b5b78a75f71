"""A catalogue's attributes and titles, as candidates for a query's refinements."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from groupcap.captioners.english import DETERMINERS, LEADING, PREPOSITIONS, listed, paired
from groupcap.captioners.wording import content, stems
from groupcap.inputs.products import NO_VALUES, role_of
from groupcap.searches import attributes
from groupcap.searches.additions import TRAILING, Addition, Query
from groupcap.searches.intents import Floats
from groupcap.searches.spellings import key_of, may_be_refined

Texts = Mapping[str, str]  # a product's cells, by column, as the catalogue has them

_EDGE_WORDS = DETERMINERS | PREPOSITIONS | {"and", "or", "&"}
_KINDS = {"colour": "colou?r", "pattern": "pattern|print", "material": "material|fabric"}
_KINDS["brand"] = "brand"
_PART = re.compile("sleeve|neck|fit$")  # "long" under `sleeve` is "long sleeve"
_OF_A_PART = re.compile(r"\S+ (sleeved?|sleeves|neck|fit|dye|print|leg|waist|rise|toe)")
_SELLING = TRAILING | listed("arrival arrivals bestseller bestsellers sellers featured hot")
# What a catalogue has where it has nothing to say.
_BLANKS = {*NO_VALUES, "no brand", "not applicable", "not specified", "as shown", "one color"}
_BLANKS |= {"one colour", *listed("unbranded generic assorted default misc uncategorized")}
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
        stated = [each for column in texts for each in _stated(column, texts[column], thing)]
        found = stated.copy() if is_english else []
        for column in (column for column in texts if role_of(column) == "title"):
            found += _in_title(column, thing, texts[column], stated if is_english else None)
        for each in found:
            if _is_value(each, query):
                having[each].add(number)
    # "Red" and "RED" are one value, and a title's "red" is that of the column which states it.
    merged: dict[Addition, tuple[Addition, set[int]]] = {}
    columns: dict[str, Addition] = {}
    for each in sorted(having, key=lambda each: (each.cost > 0, -len(having[each]), each)):
        same = each._replace(facet=("", ""))
        if each.before and not each.cost:
            columns.setdefault(each.before, same)
        elif each.before:
            same = columns.get(each.before, same)
        merged.setdefault(same, (each, set()))[1].update(having[each])
    everything = np.arange(len(products))
    return [(each, np.isin(everything, [*some]).astype(float)) for each, some in merged.values()]


def has_words(text: str, products: Sequence[Texts]) -> bool:
    """Whether some product's cells have all of them, each whole."""
    wanted = {word.removesuffix("s") for word in re.findall(r"\w+", text)}
    cells = (" ".join(texts.values()).lower() for texts in products)
    return any(wanted <= {w.removesuffix("s") for w in re.findall(r"\w+", c)} for c in cells)


def _stated(column: str, cell: str, thing: str) -> Iterator[Addition]:
    """A cell's values: "Black/White" and "80% cotton, 20% wool" have two, and "Acme, Inc." one."""
    if (role := role_of(column)) == "title":
        return
    kind = next((k for k, name in _KINDS.items() if re.search(name, column.lower())), column)
    is_name = kind == "brand" or role == "category"
    for value in map(str.strip, re.split(r"[;|]" if is_name else r"[,;|/]", cell)):
        value = re.sub(r"^\d+ ?% *| *\d+ ?%$", "", value)
        if role == "category":  # "Shoes/Boots" is a path, and "Boots, Sandals" a list
            for part in [value] if re.search("[>/]", value) else value.split(","):
                yield _of_category(column, part.strip(), thing)
        else:
            yield _of_value(column, kind, value)


def _of_category(column: str, value: str, thing: str) -> Addition:
    """It takes the place of the query's noun, unless it is "Women", "Sale" or a broader name."""
    text, facet = key_of(re.split("[>/]", value)[-1]), (column, value)
    if whose := _WHOSE.get(text.replace("'", "")):
        return Addition("audience", facet, whose)
    below = attributes.narrower_than(attributes.noun_for(text) or "")
    is_broader = attributes.noun_for(thing.rpartition(" ")[2]) in below
    is_aisle = set(text.split()) <= LEADING | _SELLING
    return Addition("noun", facet, noun="" if is_broader or is_aisle else text)


def _of_value(column: str, kind: str, value: str) -> Addition:
    """A value that is a product's name, as "boots" is, takes the place of the query's noun."""
    facet, text = (column, value), key_of(value.rpartition(">")[2].partition(",")[0])
    if role_of(column) == "audience":
        return Addition("audience", facet, _WHOSE.get(text.replace("'", ""), ""))
    if kind == column and attributes.noun_for(text.rpartition(" ")[2]):
        return Addition("noun", facet, noun=text)
    if (part := _PART.search(column.lower())) and text and not (part[0] in text or text in _BLANKS):
        text = f"{text} {part[0]}"
    return Addition(kind, facet, text)


def _in_title(
    column: str, thing: str, title: str, stated: Sequence[Addition] | None
) -> Iterator[Addition]:
    """The words beside the query's own. In English, any term before its noun is one too.

    `stated` is what the product's other columns say, or None in another language.
    """
    is_english = stated is not None
    words = re.findall(r"[^\s,;:|/()]+", key_of(title))
    ours, theirs = ([tuple(stems(word)) for word in each] for each in (thing.split(), words))
    names = {each.before for each in stated or ()}
    for start in range(len(words)):
        if is_english and theirs[start] == ours[-1]:
            terms = _terms(words[:start], names)
            yield from (_of_a_title(column, each) for each in terms if each not in LEADING)
        if theirs[start : (end := start + len(ours))] != ours:
            continue
        earlier = _terms(words[:start], names) if is_english else words[:start]
        for size in (1, 2):
            if (before := " ".join(earlier[-size:])) not in LEADING:
                yield _of_a_title(column, before)
            after = " ".join(words[end : end + size])
            if is_english and after.partition(" ")[0] not in PREPOSITIONS:
                if attributes.kind_of(after):  # "T-shirt, navy" is a navy t-shirt
                    yield _of_a_title(column, after)
            elif len(after) > 3:
                cost = _OF_A_TITLE * (size + is_english)
                yield Addition(f"after {after}", (column, after), after=after, cost=cost)


def _terms(words: Sequence[str], names: Collection[str]) -> list[str]:
    """Words that mean something only together stay so: "slim fit", "polka dot", a brand."""
    terms, start = list[str](), 0
    while start < len(words):
        runs = (" ".join(words[start : start + size]) for size in (3, 2))
        whole = (r for r in runs if r in names or attributes.kind_of(r) or _OF_A_PART.fullmatch(r))
        terms.append(next(whole, words[start]))
        start += len(terms[-1].split())
    return terms


def _of_a_title(column: str, text: str) -> Addition:
    kind = attributes.kind_of(text) or text
    words = _WHOSE.get(text.replace("'", ""), text) if kind == "audience" else text
    is_selling = not _SELLING.isdisjoint(text.split())
    cost = _OF_A_TITLE * len(text.split())
    return Addition(kind, (column, text), "" if is_selling else words, cost=cost)


def _is_value(addition: Addition, query: str) -> bool:
    """A few real words that the query lacks. Only a brand may start as "The North Face" does."""
    text = addition.before or addition.noun or addition.after.rpartition(" ")[2]
    words = text.split()
    if not 1 <= len(words) <= 3 or text in _BLANKS or re.search(r"\d", text) or len(text) < 3:
        return False
    is_new = not content(text) & content(query) - {"s"}
    edges = {words[-1]} if addition.kind == "brand" else {words[0], words[-1]}
    return is_new and not edges & _EDGE_WORDS and may_be_refined(text)
