"""Cut a caption into words and give each a kind, mending the tagger's usual mistakes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import islice

from groupcap.captioners import english

# ---- From inflected words to lemmas and back, whatever part of speech the tagger chose.

_NOUN_ENDINGS = (("s", ""), ("ies", "y"), ("es", ""), ("men", "man"))
_VERB_ENDINGS = (
    ("s", ""),
    ("ies", "y"),
    ("es", ""),
    ("ed", "e"),
    ("ed", ""),
    ("ing", "e"),
    ("ing", ""),
)
# Where the rules would find a rarer verb first, or the dictionary has none.
_VERB_LEMMAS = english.paired("""lay:lie lays:lie laying:lie swinging:swing singing:sing
    skiing:ski skis:ski bathing:bathe has:have does:do leaves:leave biking:bike""")
_NEWER_VERBS = english.listed("snowboard skateboard kayak wakeboard rollerblade parasail text")
_DOUBLES_LAST_LETTER = re.compile(r"(?:qu|[^aeiou])*[aeiou][^aeiouwxy]")


@dataclass(frozen=True)
class Dictionary:
    """The lemmas and irregular forms that ship with spaCy's lemmatiser."""

    nouns: frozenset[str]
    verbs: frozenset[str]
    adjectives: frozenset[str]
    adverbs: frozenset[str]
    irregular_nouns: Mapping[str, Sequence[str]]
    irregular_verbs: Mapping[str, Sequence[str]]

    def singular(self, noun: str) -> str:
        """The singular of a noun; any other word comes back as it is."""
        if noun in english.IRREGULAR_PLURALS:
            return english.IRREGULAR_PLURALS[noun]
        invariable = noun in english.PLURAL_ONLY or noun in english.SINGULAR_IN_S
        if invariable or noun.endswith(("ss", "us")) or len(noun) < 4:
            return noun
        if noun in self.irregular_nouns:
            return self.irregular_nouns[noun][0]
        known = _strip_ending(noun, _NOUN_ENDINGS, self.nouns)
        return known or (noun if noun in self.nouns else noun.removesuffix("s"))

    def is_noun(self, word: str) -> bool:
        return self.singular(word) in self.nouns

    def verb_lemma(self, word: str) -> str | None:
        """The verb of which `word` could be a form, if there is one."""
        if word in _VERB_LEMMAS:
            return _VERB_LEMMAS[word]
        if word in self.irregular_verbs:
            return self.irregular_verbs[word][0]
        if word in self.verbs or word in _NEWER_VERBS:
            return word
        return _strip_ending(word, _VERB_ENDINGS, self.verbs) or _strip_ending(
            word, _VERB_ENDINGS, _NEWER_VERBS
        )


def ing_form(lemma: str) -> str:
    """The present participle: riding, sitting, lying."""
    if lemma.endswith("ie"):
        return lemma[:-2] + "ying"
    if lemma.endswith("e") and not lemma.endswith(("ee", "oe", "ye")):
        return lemma[:-1] + "ing"
    if _DOUBLES_LAST_LETTER.fullmatch(lemma):
        return lemma + lemma[-1] + "ing"
    return lemma + "ing"


def _strip_ending(
    word: str, endings: Sequence[tuple[str, str]], lemmas: frozenset[str]
) -> str | None:
    for ending, replacement in endings:
        if word.endswith(ending) and (lemma := word.removesuffix(ending) + replacement) in lemmas:
            return lemma
    return None


# ---- Cut a caption into words and give each a kind, mending the tagger's usual mistakes.

MAX_TOKENS = 200
_TOKEN = re.compile(r"n't\b|'(?:s|re|m|ll|ve|d)\b|[^\W_]+?(?=n't\b)|[^\W_]+(?:-[^\W_]+)*|[,.;:!?]")
_HYPHEN_BEFORE_SECOND_HALF = re.compile(rf"-(?=(?:{'|'.join(sorted(english.SECOND_HALVES))})\b)")


class Kind(Enum):
    NOUN = auto()
    ADJECTIVE = auto()
    VERB = auto()
    ADVERB = auto()
    PREPOSITION = auto()
    DETERMINER = auto()
    NUMBER = auto()
    PRONOUN = auto()
    POSSESSIVE = auto()
    BE = auto()
    NEGATION = auto()
    AND = auto()
    COMMA = auto()
    RELATIVE = auto()
    SUBORDINATOR = auto()
    STOP = auto()


_CLOSED_CLASSES = {
    word: kind
    for kind, words in (
        (Kind.PREPOSITION, english.PREPOSITIONS),
        (Kind.DETERMINER, english.DETERMINERS),
        (Kind.NUMBER, english.NUMBERS),
        (Kind.PRONOUN, english.PRONOUNS),
        (Kind.BE, english.BE | english.MODALS),
        (Kind.NEGATION, english.NEGATIONS),
        (Kind.AND, ("and", "or")),
        (Kind.COMMA, ","),
        (Kind.RELATIVE, english.RELATIVES),
        (Kind.SUBORDINATOR, english.SUBORDINATORS),
        (Kind.STOP, ".;:!?"),
    )
    for word in words
}
_OPENS_NOUN_PHRASE = (Kind.DETERMINER, Kind.NUMBER, Kind.POSSESSIVE, Kind.ADJECTIVE)


@dataclass(frozen=True)
class Word:
    """One word or fixed expression. `normal` is its lemma, with synonyms folded together."""

    text: str
    kind: Kind
    normal: str
    plural: bool = False

    @property
    def is_content(self) -> bool:
        return self.kind in (Kind.NOUN, Kind.ADJECTIVE, Kind.VERB)


@dataclass(frozen=True)
class Token:
    """A word as the tagger saw it, with its Penn Treebank tag."""

    text: str
    tag: str

    @property
    def is_participle(self) -> bool:
        return self.text.endswith(("ing", "ed")) or self.tag == "VBN"

    @property
    def is_open_class(self) -> bool:
        return self.text not in _CLOSED_CLASSES and not self.tag.startswith("RB")


_END = Token(".", ".")
_START = Word(".", Kind.STOP, ".")


def tokenize(caption: str) -> list[str]:
    """Lower-case tokens, ending in a full stop so that the tagger expects a sentence."""
    text = caption[: MAX_TOKENS * 20].lower().replace("\u2019", "'").replace("&", " and ")
    text = text.replace("-and-", " and ")
    text = re.sub(r"\b(?:t|tee)[ -]+shirt", "t-shirt", text)
    text = _HYPHEN_BEFORE_SECOND_HALF.sub(" ", text)
    tokens = [match.group() for match in islice(_TOKEN.finditer(text), MAX_TOKENS)]
    return tokens if tokens[-1:] == ["."] else [*tokens, "."]


def read_words(tagged: Sequence[Token], dictionary: Dictionary) -> list[Word]:
    """Decide each word's kind from left to right, from its tag and the words around it."""
    tokens = list(_join_expressions(tagged))
    words: list[Word] = []
    for token, following in zip(tokens, [*tokens[1:], _END], strict=True):
        kind = _function_kind(token, following) or _content_kind(
            token, following, words, dictionary
        )
        words.append(_word(token.text, kind, dictionary))
    return words


def _join_expressions(tokens: Sequence[Token]) -> Iterator[Token]:
    """Make one token of "next to", "hot dogs" or "rock climbing"."""
    position = 0
    while position < len(tokens):
        token, length = tokens[position], 1
        for size in (2, 3):
            texts = [each.text for each in tokens[position : position + size]]
            text = " ".join(texts)
            if text in _CLOSED_CLASSES or text in english.COMPOUND_VERBS:
                token, length = Token(text, "VBG"), size
            elif english.COMPOUNDS & {text, text.removesuffix("s")}:
                token, length = Token(text, "NN"), size
        yield token
        position += length


def _word(text: str, kind: Kind, dictionary: Dictionary) -> Word:
    folded = english.SYNONYMS.get(text, text)
    if kind is Kind.NOUN:
        singular = dictionary.singular(folded)
        plural = singular != folded or folded in english.PLURAL_ONLY
        return Word(text, kind, english.SYNONYMS.get(singular, singular), plural)
    if kind is Kind.VERB:
        return Word(text, kind, dictionary.verb_lemma(text.split()[-1]) or text)
    return Word(text, kind, folded)


def _function_kind(token: Token, following: Token) -> Kind | None:
    if token.text == "'s":
        return Kind.POSSESSIVE if token.tag == "POS" else Kind.BE
    if token.text[0].isdigit():
        return Kind.NUMBER
    if token.text == "her" and not following.is_open_class:
        return Kind.PRONOUN
    if token.tag == "MD" and following.tag.startswith(("VB", "RB")):
        return Kind.BE
    return _CLOSED_CLASSES.get(token.text)


def _content_kind(
    token: Token, following: Token, before: Sequence[Word], dictionary: Dictionary
) -> Kind:
    previous = before[-1] if before else _START
    if token.text in english.COLOURS or _is_shade(token, following):
        return Kind.ADJECTIVE
    if token.text in english.COMPOUND_VERBS:
        return Kind.VERB
    if " " in token.text or dictionary.singular(token.text) in english.PEOPLE:
        return Kind.NOUN
    lemma = dictionary.verb_lemma(token.text)
    if lemma and lemma != token.text and token.is_participle:
        return _participle_kind(token, following, before)
    if lemma and _is_finite_verb(token, lemma, following, before):
        return Kind.VERB
    return _nominal_kind(token, following, previous, dictionary)


def _nominal_kind(token: Token, following: Token, previous: Word, dictionary: Dictionary) -> Kind:
    """Noun, adjective or adverb: the tag decides, unless the dictionary rules it out."""
    text = token.text
    if text in english.SECOND_HALVES or text.endswith("less"):
        return Kind.ADJECTIVE
    if text not in dictionary.adjectives and text not in dictionary.adverbs:
        if dictionary.is_noun(text):
            return Kind.NOUN
    elif text not in dictionary.adverbs and not dictionary.is_noun(text):
        return Kind.ADJECTIVE
    if token.tag.startswith("RB") or token.text in ("together", "outdoors", "indoors"):
        is_noun = previous.kind in _OPENS_NOUN_PHRASE and not following.is_open_class
        return Kind.NOUN if is_noun else Kind.ADVERB
    if token.tag == "RP":
        return Kind.ADVERB
    if token.tag.startswith("JJ") or token.tag == "VBN" or re.search(r"-\w+ed$", token.text):
        return Kind.ADJECTIVE
    return Kind.NOUN


def _is_shade(token: Token, following: Token) -> bool:
    return token.text in english.SHADES and following.text in english.COLOURS | {"colored"}


def _participle_kind(token: Token, following: Token, before: Sequence[Word]) -> Kind:
    """Tell "a man painting" from "a painting", and "dressed in" from "a striped shirt"."""
    previous = before[-1] if before else _START
    if token.text in english.ING_NOUNS and not (_is_animate(previous) or previous.kind is Kind.BE):
        return Kind.NOUN
    modifies = following.is_open_class
    if previous.kind in _OPENS_NOUN_PHRASE and not _ends_noun_phrase(before):
        return Kind.ADJECTIVE if modifies or token.text.endswith("ed") else Kind.NOUN
    if previous.kind is Kind.STOP and modifies:
        return Kind.ADJECTIVE
    if previous.kind is Kind.PREPOSITION and previous.text not in english.PARTICLES | {"after"}:
        return Kind.ADJECTIVE if modifies else Kind.VERB
    if not token.text.endswith("ing") and modifies and not _is_animate(previous):
        return Kind.ADJECTIVE  # "a snow covered hill", "wearing striped socks"
    return Kind.VERB


def _ends_noun_phrase(before: Sequence[Word]) -> bool:
    """Whether the last word is a colour that stands for clothes, as in "a girl in red"."""
    rest = [word for word in before if word.text not in english.COLOURS and word.text != "and"]
    is_colour = before[-1].text in english.COLOURS
    return is_colour and bool(rest) and (rest[-1].text in ("in", "wearing", "all"))


def _is_finite_verb(token: Token, lemma: str, following: Token, before: Sequence[Word]) -> bool:
    """Tell "a dog runs" from "tennis balls", and "dogs play" from "a tennis match"."""
    previous = before[-1] if before else _START
    tagged = token.tag.startswith("VB")
    usual = lemma in english.ACTION_VERBS
    if previous.kind is Kind.NOUN:
        return _agrees_as_verb(token, lemma, following, before)
    if previous.kind in _OPENS_NOUN_PHRASE:
        alone = previous.text in ("another", "one", "other") or _ends_noun_phrase(before)
        return alone and (usual or token.tag == "VBZ")
    if previous.text == "to":
        return lemma == token.text and (tagged or usual)
    if previous.kind in (Kind.AND, Kind.COMMA, Kind.ADVERB) or previous.text in english.PARTICLES:
        could_be_noun = token.text == lemma and following.is_open_class
        return (usual and (tagged or not could_be_noun)) or (tagged and _opens_object(following))
    if previous.kind is Kind.STOP:  # an order, "grab a glass", but not "bear lying on a rock"
        return tagged and _opens_object(following)
    if previous.kind in (Kind.RELATIVE, Kind.PRONOUN):
        return tagged or usual
    return tagged and previous.kind not in (Kind.PREPOSITION, Kind.VERB)


def _agrees_as_verb(token: Token, lemma: str, following: Token, before: Sequence[Word]) -> bool:
    """Whether a word that follows a noun is a verb, rather than the end of a compound."""
    previous, clause = before[-1], _clause(before)
    tagged, usual = token.tag.startswith("VB"), lemma in english.ACTION_VERBS
    if lemma in ("have", "do") or (tagged and following.tag in ("DT", "PRP$")):
        return True
    if following.text in english.BE:
        return False
    awaited = not any(_is_finite(word) for word in clause)
    if token.text != lemma and token.text.endswith("s"):
        if previous.normal in english.PEOPLE or _is_singular_phrase(before):
            return True
        likely = usual or _is_animate(previous) or _opens_object(following)
        return (awaited and likely) or (tagged and (usual or awaited))
    if token.text != lemma:
        return tagged
    if previous.plural and previous.text != "sports":
        return tagged or usual or awaited
    many = any(word.plural or word.kind is Kind.AND for word in clause)
    likely = usual and (tagged or _is_animate(previous) or previous.normal in english.CLOTHING)
    return awaited and (likely if many else usual and previous.normal in english.PEOPLE)


def _clause(before: Sequence[Word]) -> Sequence[Word]:
    for position in range(len(before), 0, -1):
        if before[position - 1].kind in (Kind.STOP, Kind.SUBORDINATOR):
            return before[position:]
    return before


def _is_singular_phrase(before: Sequence[Word]) -> bool:
    """Whether the noun phrase so far began with "a", so that it cannot end in a plural."""
    for word in reversed(before):
        if word.text in ("few", "couple", "dozen"):
            return False
        if word.kind not in (Kind.NOUN, Kind.ADJECTIVE):
            return word.text in ("a", "an", "one", "another")
    return False


def _is_finite(word: Word) -> bool:
    return word.kind is Kind.BE or (
        word.kind is Kind.VERB and not word.text.endswith(("ing", "ed"))
    )


def _is_animate(word: Word) -> bool:
    return word.kind is Kind.NOUN and word.normal in english.ANIMATE


def _opens_object(token: Token) -> bool:
    return token.text in english.DETERMINERS
