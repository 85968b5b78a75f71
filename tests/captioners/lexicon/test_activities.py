"""What people are doing, from all the names of sports and activities."""

import numpy as np
import pytest

from groupcap.captioners.describe import describe_rows
from groupcap.captioners.lexicon.embeddings import SHIPPED, Embeddings
from groupcap.captioners.lexicon.entries import Entries
from groupcap.captioners.lexicon.names import PASTIMES, Names, activities
from groupcap.captioners.lexicon.scoring import Scoring
from groupcap.commands.models import resolve_model


@pytest.fixture
def doing(features, lexicon):
    """Captions for a real photo of a man, moved towards one activity and towards another."""
    photo = features["photographer"].astype(float)
    photo /= np.linalg.norm(photo)
    embeddings = Embeddings.read(SHIPPED)

    def doing(ours, theirs, captioner=lexicon):
        towards = embeddings.unit([f"person {ours}", f"person {theirs}"])
        towards -= embeddings.unit(["person"])
        return describe_rows(captioner, photo + 0.6 * towards, [[0]], [[1]])[0]

    return doing


def test_each_activity_is_a_name_and_a_modifier_for_people():
    names = {name.text for name in Names.shipped().names if name.kind in PASTIMES}
    said = {each.pastime: each for each in Entries.shipped().modifiers if each.pastime}
    assert said.keys() == activities().keys() <= names
    assert {each.noun for each in said.values()} == {"person"}
    assert [said[name].text for name in ("yoga", "chess", "ice fishing", "trapeze")] == [
        "doing yoga",
        "playing chess",
        "ice fishing",
        "on trapeze",
    ]
    assert said.keys().isdisjoint({"penalty kick", "drifting", "wine tasting", "poker"})


@pytest.mark.parametrize("pair", [("knitting", "weaving"), ("doing judo", "doing tai chi")])
def test_alike_groups_are_told_apart_by_activity(doing, pair):
    for ours, theirs in (pair, pair[::-1]):
        assert doing(ours, theirs)[0].text == f"man {ours}"


def test_a_barred_activity_is_not_said(doing, tmp_path):
    (tmp_path / "barred").write_text("knitting")
    strict = resolve_model("lexicon", barred=tmp_path / "barred").captioner()
    assert "knitting" not in str(doing("knitting", "weaving", strict))


def test_a_lexicon_stored_without_rivals_scores_by_contrast_alone():
    scoring = Scoring.from_json({"contrast": 2.0})
    bars = scoring.bars(np.array([1.5]), our_logs=np.array([-3.0]), their_shares=np.array([0.9]))
    assert bars == pytest.approx([3.0])
