"""The tree, and what is chosen from it. A photo is stood in for by its subject's embedding."""

import numpy as np
import pytest

from groupcap.albums.languages import find_language
from groupcap.albums.subjects.evidence import EMBEDDINGS, described, tree
from groupcap.albums.subjects.findings import Findings, sayable
from groupcap.albums.subjects.tree import SOLEMN, subjects
from groupcap.captioners.barred import Barred
from groupcap.captioners.lexicon.embeddings import Embeddings


def findings(shown, months=(), language="en"):
    """Each lies as far from its subject's words as real photos do."""
    texts = tree().vectors[[tree().number[name] for name in shown]]
    photos = texts - tree().vectors.mean(0)
    photos *= 0.1 / (photos * texts).sum(1, keepdims=True)
    words = sayable(find_language(language), Barred.default())
    return Findings(photos, np.full(len(shown), 1 / len(shown), np.float32), months, words)


def best(*arguments, **options):
    found = findings(*arguments, **options).likely()[0]
    return ": ".join(each.name for each in found if each)


def test_the_tree_is_large_and_its_embeddings_are_current():
    assert len(subjects()) >= 1500
    assert list(Embeddings.read(EMBEDDINGS).rows) == [*map(described, subjects().values())]
    assert {each.makes for each in subjects().values()} <= {"", *subjects()}


def test_a_parent_is_said_when_its_children_are_in_doubt():
    assert best(["judo"] * 6) == "judo"
    assert best(["tennis", "badminton", "squash", "table tennis"] * 2) == "racket sports"


def test_an_activity_is_said_with_the_thing_made_and_the_cover_shows_that():
    shown = ["woodworking"] * 6 + ["bookcase"] * 3
    assert best(shown) == "woodworking: bookcase"
    assert shown[findings(shown).merits("bookcase").argmax()] == "bookcase"


def test_a_rite_needs_a_telling_photo_and_a_holiday_its_season():
    guests = ["formal party", "banquet", "group photos", "dancing"] * 2
    assert "wedding" not in {each.subject.name for each in findings(guests).promising()}
    assert best(["wedding", "wedding reception"] * 4 + guests[:2]) == "wedding"
    assert best(["Halloween"] * 5, months=[10]) == "Halloween"
    assert "Halloween" not in str(findings(["Halloween"] * 5, months=[6]).promising())


@pytest.mark.parametrize("telling", ["funeral", "hospital stay"])
def test_one_telling_photo_makes_an_album_solemn_and_that_is_never_said(telling):
    people = ["group photos"] * 9
    assert (findings([telling, *people]).is_solemn, findings(people).is_solemn) == (True, False)
    assert not any(SOLEMN in each.subject.marks for each in findings([telling] * 5).promising())


def test_a_word_that_is_barred_or_not_translated_gives_way_to_its_parent():
    assert best(["gorillas"] * 5) == "primates"
    assert "pep rally" not in find_language("de").subjects
    assert best(["pep rally"] * 5) == "pep rally" != best(["pep rally"] * 5, language="de")
