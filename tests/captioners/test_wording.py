import pytest

from groupcap.captioners.barred import Barred
from groupcap.captioners.base import Candidate
from groupcap.captioners.describe import as_suggestions, made_distinct
from groupcap.captioners.people import names_person
from groupcap.captioners.wording import Phrase, extend, is_appended


def candidates(*texts, confidences=(0.9, 0.6, 0.2)):
    return [Candidate(Phrase.split(t), c, 0) for t, c in zip(texts, confidences, strict=False)]


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("black dog in snow", ("black", "dog", "in snow")),
        ("man riding bike", ("", "man", "riding bike")),
        ("tall white building", ("tall white", "building", "")),
        ("dog", ("", "dog", "")),
    ],
)
def test_a_phrase_splits_at_its_subject(text, parts):
    assert Phrase.split(text) == parts


@pytest.mark.parametrize(
    ("query", "phrase", "expected"),
    [
        ("woman", "woman with cowboy hat", "woman with cowboy hat"),
        ("Dogs", "black dog in snow", "black Dogs in snow"),
        ("woman with hat", "woman with cowboy hat", "woman with cowboy hat"),
        ("bike", "man riding bike", "man riding bike"),
        ("toy puppies", "white puppy", "white toy puppies"),
        ("my dog", "black dog", "my black dog"),
        ("buy nice cap", "striped cap", "buy nice striped cap"),
        ("lady", "girl in hat", "lady in hat"),
        ("red", "fire hydrant on street", "red fire hydrant on street"),
        ("safari", "elephant in forest", "safari elephant in forest"),
        ("man on horse", "man riding horse", None),
        ("sheep in field", "sheep on farm", None),
        ("bathroom without window", "bathroom with sink", None),
        ("Acme", "red shoes", "Acme red shoes"),
        ("犬", "dog in snow", "犬 dog in snow"),
        ("dog in snow", "black dog in grass", "black dog in snow"),
        ("red car", "blue car", None),
        ("dog in snow", "dog on snow", None),
        ("black dogs", "black dog", None),
    ],
)
def test_a_suggestion_keeps_the_query_as_typed(query, phrase, expected):
    assert extend(query, Phrase.split(phrase)) == expected


def test_a_subject_after_the_query_may_only_repeat_it():
    for query, phrase, expected in [("socken", "socks", True), ("dog", "dog in snow", False)]:
        phrase = Phrase.split(phrase)
        assert is_appended(query, phrase, extend(query, phrase)) == expected


@pytest.mark.parametrize(
    ("phrase", "expected"),
    [
        (("green", "red bus", ""), None),
        (("double decker", "red bus", "on street"), "red double decker bus on street"),
    ],
)
def test_the_rules_hold_when_the_subject_is_the_query_itself(phrase, expected):
    assert extend("red bus", Phrase(*phrase)) == expected


def test_with_nothing_to_add_the_query_comes_back_with_no_confidence():
    (only,) = as_suggestions("black dog", candidates("black dog", "dog"), Barred([]))
    assert (only.text, only.confidence) == ("black dog", 0)


def test_a_suggestion_adds_no_barred_words_but_keeps_the_users_own():
    found = as_suggestions("black", candidates("woman", "dog"), Barred.default())
    assert [each.text for each in found] == ["black dog"]
    (found,) = as_suggestions("monkey", candidates("monkey in tree"), Barred.default())
    assert found.text == "monkey in tree"


@pytest.mark.parametrize(
    "text",
    [
        *(
            "asian girl",
            "black man",
            "White Women",
            "black football player",
            "african-american boy",
        ),
        *("muslim woman", "pregnant woman", "gay couple", "fat man", "pretty girls", "gorillas"),
    ],
)
def test_guesses_about_people_are_barred(text):
    assert Barred.default().count(text)


@pytest.mark.parametrize(
    "text",
    ["black dog", "man in white", "woman in black with man", "indian food", "hot dog", "grapes"],
)
def test_the_same_words_are_free_elsewhere(text):
    assert not Barred.default().count(text)


@pytest.mark.parametrize("colour", ["black", "white", "brown", "yellow", "red", "tan", "dark"])
def test_no_colour_of_skin_lands_on_a_person(colour):
    people = """surfer, surfers, nurse, chefs, nannies, coaches, crowd, team, people, twins,
        sibling, zorber, oboists, electrician, stuntwomen, sculptor, stewardess, schoolchildren,
        cosmonaut, public speaker, ski jumper, soccer fans, smiling woman, young smiling woman,
        and white skier, rock climbing man, tall young beach volleyball player, in-line skater,
        stand up comedian, stay-at-home dad, dog walker, surfer rides wave, zorber on hill,
        woman dress"""
    texts = [f"{colour} {' '.join(each.split())}" for each in people.split(",")]
    barred = Barred.default()
    assert [text for text in texts if not barred.count(text)] == []
    assert [text for text in texts if not barred.count(f"dog in front of {text}")] == []


def test_colours_stay_free_for_things_animals_and_clothes():
    texts = """black toaster, white flowers, woman in black, man with black hat, red haired girl,
        black dog chasing boy, woman in black holding baby, man in white shirt and woman,
        woman with black cowboy hat, black leather jacket, white water, black record player,
        brown german shepherd, white ceiling fan, white trainers, black speaker, red dress,
        white designer sofa, yellow tent, white apartment, black dog next to surfer"""
    assert [text for text in texts.split(",") if Barred.default().count(text)] == []


@pytest.mark.parametrize(
    ("query", "phrase"),
    [("black", "smiling woman"), ("brown", "surfer on wave"), ("surfers", "white surfer")],
)
def test_a_query_and_a_phrase_never_join_to_put_a_colour_on_a_person(query, phrase):
    found = candidates(phrase)
    assert extend(query, found[0].phrase)
    assert [each.text for each in as_suggestions(query, found, Barred.default())] == [query]


def test_the_list_can_be_extended():
    barred = Barred.default(["Beer  # not at work", "old PERSON", "***"])
    assert [barred.count(text) for text in ("beers", "old lady", "old car", "nun")] == [1, 1, 0, 1]


def test_siblings_get_different_titles_where_a_second_choice_is_good():
    albums = [
        candidates("beach", "dog on beach", "beach in fog", confidences=(0.7, 0.6, 0.6)),
        candidates("beach", "beach at sunset", confidences=(0.9, 0.8)),
        candidates("beach", "empty beach", confidences=(0.8, 0.1)),
        candidates("beach", "forest", "rocky beach", confidences=(0.6, 0.6, 0.5)),
        candidates("forest", confidences=(0.4,)),
    ]
    no_news = lambda twins: [albums[number] for number in twins]  # noqa: E731
    titles = [found[0].text for found in made_distinct(albums, 0.3, no_news)]
    assert titles == ["beach in fog", "beach", "beach", "rocky beach", "forest"]


def test_albums_that_want_one_title_are_described_against_each_other():
    albums = [candidates("cat"), candidates("dog"), candidates("cat"), candidates("cat")]
    again = {0: candidates("black cat"), 2: candidates("white cat"), 3: candidates("man with cat")}
    found = made_distinct(albums, 0.3, lambda twins: [again[number] for number in twins])
    assert [each[0].text for each in found] == ["black cat", "dog", "white cat", "cat"]


def test_barred_words_are_counted_in_one_pass(monkeypatch):
    asked = []
    monkeypatch.setattr(
        "groupcap.captioners.barred.names_person",
        lambda *arguments: asked.append(1) or names_person(*arguments),
    )
    assert Barred.default().count("black cap " * 100 + "seller") == 100
    assert len(asked) <= 201
