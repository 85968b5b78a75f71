"""Names, mixed groups and people, on the real weights and real photos."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from groupcap.captioners.barred import Barred
from groupcap.captioners.describe import describe_groups, describe_rows
from groupcap.captioners.lexicon.entries import Entries
from groupcap.captioners.lexicon.names import Names
from groupcap.captioners.lexicon.naming import shots_of
from groupcap.captioners.model import Model
from groupcap.captioners.people import names_person
from groupcap.commands.models import resolve_model
from groupcap.groups import SIBLINGS
from groupcap.store.table import Features

NAMES = Names.shipped()
DAHLIAS, CYCLES = "dahlia-0 dahlia-1 dahlia-2", "cycle-0 cycle-1 cycle-2"
PEOPLE = ["astronaut", "photographer", *(f"officer-{n}" for n in range(3))]
FACES = [f"face{n}" for n in range(12)]  # 25 pixels wide, so the encoder is in doubt


def test_names_are_plain_and_each_has_its_parent_in_its_kind():
    known = {(name.kind, name.text) for name in NAMES.names}
    assert len(known) == len(NAMES.names) > 10_000
    for name in NAMES.names:
        assert re.fullmatch(r"[a-z0-9'-]+( [a-z0-9'-]+)*", name.text)
        assert name.kind in NAMES.kinds
        assert not name.parent or (name.kind, name.parent) in known


def test_a_particular_name_comes_with_a_more_general_one(describe):
    best, *others = describe(DAHLIAS, "grass cat0")
    assert best.phrase.subject.endswith("dahlias")
    assert "flowers" in {other.phrase.subject for other in others}


def test_a_common_thing_keeps_its_common_name(describe):
    assert describe(CYCLES)[0].phrase.subject == "motorcycle"
    assert describe("cat0", "coffee")[0].phrase.subject == "cat"


def test_strays_leave_the_subject_standing_and_are_never_its_cover(describe, lexicon):
    best = describe(f"cat0 coffee {DAHLIAS}")[0]
    assert best.phrase.subject.endswith("dahlias")
    assert best.confidence >= lexicon.low_confidence
    assert best.cover >= 2
    main, *minor = best.themes
    assert main.share == pytest.approx(0.6, abs=0.1)
    assert {(theme.phrase, theme.cover) for theme in minor} == {("cat", 0), ("coffee", 1)}


def test_a_group_of_two_things_names_both(describe):
    best = describe(f"{DAHLIAS} {CYCLES}")[0]
    assert sorted(word.split()[-1] for word in best.text.split(" and ")) == [
        "dahlias",
        "motorcycle",
    ]
    assert {theme.phrase.split()[-1]: theme.cover // 3 for theme in best.themes} == {
        "dahlias": 0,
        "motorcycle": 1,
    }


def test_a_burst_counts_once(describe):
    burst, single = (describe(f"{cats} {DAHLIAS}")[0] for cats in ("cat0 cat1 cat2 " * 4, "cat0"))
    assert burst.text == single.text
    assert "dahlias" in burst.text
    assert burst.themes[1].share == pytest.approx(0.25, abs=0.05)


def test_a_large_group_is_sampled_alike_in_any_order(features, lexicon):
    rng = np.random.default_rng(0)
    photos = np.repeat([features["coffee"], features["dahlia-0"]], [500, 4500], axis=0)
    photos += rng.normal(0, 0.25 * photos.std(dtype=float), photos.shape)
    orders = [np.arange(5000), rng.permutation(5000)]
    one, other = (found[0] for found in describe_rows(lexicon, photos, orders, [[], []]))
    assert (one.text, one.cover) == (other.text, orders[1][other.cover])
    assert "dahlias" in one.text
    assert one.cover >= 500


def test_a_chain_of_frames_is_one_shot_in_any_order():
    angles = np.array([0.4, 1.5, 0.0, 0.6, 0.2])
    shots = shots_of(np.stack([np.cos(angles), np.sin(angles)], 1), np.cos(0.25))
    assert shots.of_photo.tolist() == [0, 1, 0, 0, 0]
    assert np.arccos(shots.features[:, 0]) == pytest.approx([0.3, 1.5])


@pytest.mark.parametrize("targets", ["white", "gray", "black", "white gray black"])
def test_blank_photos_get_no_confidence(describe, targets):
    (only,) = describe(targets, "cat0 coffee")
    assert (only.text, only.confidence) == ("blank photos", 0)


def test_blank_photos_do_not_count_among_others(describe):
    among, alone = describe("white black gray coffee")[0], describe("coffee")[0]
    assert (among.text, among.cover) == (alone.text, 3)
    assert among.confidence == pytest.approx(alone.confidence)


def test_copies_of_an_album_share_its_caption_and_have_their_own_covers(features, lexicon):
    albums = {
        "a": "cat0 coffee cycle-0 cycle-1 cycle-2",
        "b": "cycle-2 cycle-0 coffee cycle-1 cat0",
    }
    albums |= {"c": albums["a"], "d": DAHLIAS}
    shows = {f"{name}/{n}": each for name in albums for n, each in enumerate(albums[name].split())}
    images = [{"name": name, "key": name} for name in shows]
    stored = Features(
        row_of={name: n for n, name in enumerate(shows)},
        vectors=np.stack([features[each] for each in shows.values()]),
        taken=[None] * len(shows),
    )
    groups = [
        {
            "targets": [image for image in images if image["name"][0] == name],
            "references": [image for image in images if image["name"][0] != name],
            SIBLINGS: "ann",
        }
        for name in albums
    ]
    *copies, other = describe_groups(groups, stored, lexicon)
    assert len({(row["caption"], shows[row["cover"]]) for row in copies}) == 1
    assert [row["cover"][0] for row in copies] == ["a", "b", "c"]
    assert other["caption"] != copies[0]["caption"]


def test_no_name_is_a_listed_word_for_a_person():
    said = {text for name in NAMES.names for text in (name.text, name.plural)}
    listed = {text for text in said if names_person([text], 0, is_head=False)}
    assert listed == {"boxer", "boxers", "sumo"}  # a dog, and a sport


def test_a_query_that_is_a_name_keeps_it(describe):
    found = describe(DAHLIAS, "grass cat0", query="Zinnias")
    assert found[0].text.endswith("Zinnias")
    assert not any("dahlia" in each.text for each in found)


@pytest.mark.parametrize("barred", [None, False])
def test_people_are_never_called_creatures_plants_or_food(describe, barred):
    captioner = resolve_model("lexicon", barred=barred).captioner()
    kinds = {kind for kind, fields in NAMES.kinds.items() if fields.never_of_people}
    nouns = frozenset(noun for kind in kinds for noun in NAMES.kinds[kind].like)
    insults = {t for name in NAMES.names if name.kind in kinds for t in (name.text, name.plural)}
    insults |= {each.text for each in Entries.shipped().subjects if each.is_like(nouns)}
    for targets in [*PEOPLE, *FACES, " ".join(PEOPLE), " ".join(FACES)]:
        for references in ("", "cat0 dahlia-0", " ".join(PEOPLE)):
            found = describe(targets, references, captioner=captioner)
            said = [each.phrase.subject for each in found] + [t.phrase for t in found[0].themes]
            assert insults.isdisjoint(said), (targets, said)
            assert not any(Barred.default().count(each.text) for each in found)


def test_clear_photos_of_people_get_a_written_word_for_a_person(describe, lexicon):
    words = {
        each.text for each in Entries.shipped().subjects if lexicon.phraser.topics.is_person(each)
    }
    assert {describe(person)[0].phrase.subject for person in PEOPLE} <= words


@pytest.mark.parametrize("word", ["dahlia", "dahlias"])
def test_barring_a_name_bars_those_under_it(describe, tmp_path, word):
    (tmp_path / "barred").write_text(word)
    found = describe(
        DAHLIAS, captioner=resolve_model("lexicon", barred=tmp_path / "barred").captioner()
    )
    assert found[0].phrase.subject == "flowers"
    assert "dahlia" not in str(found)


def test_a_lexicon_of_the_first_release_gives_the_captions_that_it_gave(tmp_path):
    """The archive has that release's built-in model, and what it made of some features."""
    shutil.unpack_archive(Path(__file__).with_name("lexicon-0.1.0.zip"), tmp_path)
    groups = json.loads((tmp_path / "groups.json").read_text())
    described = describe_rows(
        Model.read(f"{tmp_path}/model", "old").captioner(),
        np.load(tmp_path / "features.npy"),
        *([group[field] for group in groups] for field in ("targets", "references", "query")),
    )
    assert [[[c.text, round(c.confidence, 4), c.cover] for c in found] for found in described] == [
        group["candidates"] for group in groups
    ]
