"""The words that join subject and object in a phrase: "sits on" is "on", "rides" is "riding"."""

from dataclasses import dataclass

from groupcap.captioners import english
from groupcap.captioners.english import listed, paired
from groupcap.training.parser.attachment import Relation
from groupcap.training.parser.words import Word, ing_form

_SAME_PREPOSITION = paired("""beside:next_to besides:next_to alongside:next_to close_to:near
    underneath:under beneath:under upon:on atop:on on_top_of:on at_top_of:on inside:in inside_of:in
    within:in in_middle_of:in in_center_of:in outside_of:outside off_of:off towards:toward
    amongst:among in_between:between along_with:with""")
# Prepositions that read well between two nouns, with no verb.
_OF_PLACE = listed("""in on at near by under below above behind between among outside next_to
    in_front_of on_side_of on_edge_of at_edge_of on_back_of""")
_OF_PATH = listed("through across along down up around")
# These are the same place whichever of "in", "on" and "at" a caption used.
_ONE_PREPOSITION = listed("grass snow sand beach street road park yard sidewalk")
_HEADWEAR = listed("hat cap helmet beanie")
_SPORTSPEOPLE = listed("player team athlete batter pitcher catcher referee")
# The preposition belongs to the verb, and the phrase is broken without it.
_BOUND = {
    "at": listed("""look stare gaze glance smile laugh point bark wave yell shout growl aim bite nip
        snap swing peek peer grab tug pull"""),
    "on": listed("""talk work chew gnaw nibble bite suck feed put try lean pull tug blow type write
        draw paint hold focus look turn"""),
    "in": listed("look take participate engage cover wrap"),
    "through": listed("look peek peer dig"),
    "down": listed("look"),
    "up": listed("look pick kick dig"),
    "around": listed("look gather"),
    "across": listed("look"),
}
_SAME_AS_WITHOUT_PARTICLE = listed("hold_up hold_out climb_up hold_onto")
_SAME_AS_WITH = listed("have fill_with top_with cover_with pose_with contain")
# These verbs need a complement that a phrase does not keep: "trying [to catch]", "getting [ready]".
_INCOMPLETE_VERBS = listed("""try attempt get go prepare begin start keep let want need seem appear
    become say see show feature include know think give put""")


@dataclass(frozen=True)
class Link:
    """The text of a link, and the lemma of its verb where it keeps one."""

    text: str
    terms: tuple[str, ...] = ()


def flatten_link(relation: Relation) -> Link | None:
    """The link for a relation, or None where no short link would be good English."""
    verb, written = relation.verb, relation.preposition
    preposition = _SAME_PREPOSITION.get(written, written) if written else None
    if _is_dressed_in_object(relation, preposition):
        return Link("in")
    if verb is None:
        return _without_verb(relation, preposition)
    whole = f"{verb.normal} {preposition}" if preposition else verb.normal
    if whole in _SAME_AS_WITH or (preposition == "with" and verb.normal in english.STANCE_VERBS):
        return Link("with")
    if preposition is None or whole in _SAME_AS_WITHOUT_PARTICLE:
        return _with_direct_object(relation, verb)
    is_passive = _is_passive(verb)
    bound = verb.normal in _BOUND.get(preposition, ()) or (is_passive and preposition == "by")
    if not bound and (link := _place(relation, preposition)):
        return link
    if verb.normal in _INCOMPLETE_VERBS - {"go", "get"} or preposition in ("of", "like", "about"):
        return None
    return Link(f"{verb.text if is_passive else _ing(verb)} {preposition}", (verb.normal,))


def _is_dressed_in_object(relation: Relation, preposition: str | None) -> bool:
    if not relation.subject.among(english.PEOPLE):
        return False
    if preposition is None and relation.verb and relation.verb.normal == "wear":
        return relation.object.among(english.GARMENTS | _HEADWEAR | english.COLOURS)
    return preposition == "with" and relation.object.among(english.GARMENTS)


def _without_verb(relation: Relation, preposition: str | None) -> Link | None:
    if preposition in ("with", "full of"):
        return Link("with")
    if preposition == "of":
        return Link("of") if relation.subject.among(english.CONTAINERS) else None
    return _place(relation, preposition) if preposition else None


def _with_direct_object(relation: Relation, verb: Word) -> Link | None:
    has_no_object = verb.normal in english.STANCE_VERBS - {"walk"} | {"look", "smile", "pose"}
    if has_no_object or verb.normal in _INCOMPLETE_VERBS or relation.object.among(english.TIMES):
        return None
    if _is_passive(verb) and (verb.normal == "dress" or not relation.subject.is_animate):
        return None
    return Link(_ing(verb), (verb.normal,))


def _place(relation: Relation, preposition: str) -> Link | None:
    """The preposition alone, where it says where the subject is."""
    place = relation.object.head.normal
    usual = english.PLACES.get(place)
    if preposition in _OF_PATH and usual:
        around_outside = preposition in ("along", "around", "up", "down") and usual == "in"
        is_open = place in _ONE_PREPOSITION or place == "field"
        return None if around_outside and not is_open else Link(usual)
    if preposition in ("in", "on", "at") and place in _ONE_PREPOSITION:
        return Link(english.PLACES[place])
    if (preposition, place) == ("on", "field") and not _is_sport(relation):
        return Link("in")
    if preposition == "at" and relation.object.is_animate:
        return None
    if preposition == "by":
        return Link("near") if relation.verb or relation.object.among(english.SCENERY) else None
    return Link(preposition) if preposition in _OF_PLACE else None


def _is_sport(relation: Relation) -> bool:
    return bool(relation.object.qualifiers) or relation.subject.among(_SPORTSPEOPLE)


def _is_passive(verb: Word) -> bool:
    is_past = verb.text != verb.normal and not verb.text.endswith(("ing", "s"))
    return is_past and verb.normal not in english.STANCE_VERBS | {"jump", "look", "play", "pose"}


def _ing(verb: Word) -> str:
    if verb.text.endswith("ing") and verb.text not in (verb.normal, "laying"):
        return verb.text
    return ing_form(verb.normal)
