import dataclasses
import inspect
import pydoc

import pytest
from support.libraries import COMPUTER
from support.nights import listing

import groupcap
from groupcap import cli
from groupcap.encoders.encoder import RESNET50, SIGLIP
from groupcap.options import CaptionOptions, Refining
from groupcap.store.speeds import store_for


def test_a_function_shows_its_keywords_with_their_defaults_and_meanings():
    parameters = inspect.signature(groupcap.caption).parameters
    assert (next(iter(parameters)), parameters["max_references"].default) == ("source", 15)
    assert "window" not in parameters
    shown = pydoc.render_doc(groupcap.caption, renderer=pydoc.plaintext)
    assert "max_references: photos of other albums" in shown and "options:" not in shown


def test_a_mistyped_keyword_is_told_the_right_one():
    with pytest.raises(TypeError, match=r"caption\(\) has no option 'max_target'.*'max_targets'"):
        groupcap.caption("photos", max_target=3)
    with pytest.raises(TypeError, match=r"nightly\(\): missing .*'out'"):
        groupcap.nightly("photos")


@pytest.mark.parametrize("value", [0, "12", None, float("nan")])
def test_a_keyword_is_checked_as_its_flag_is(value):
    with pytest.raises(groupcap.InputError, match="--max-targets must be 1 or more"):
        groupcap.caption("photos", max_targets=value)


def test_flags_give_what_keywords_would():
    flags = "--out o --no-places --no-barred --column a=b --column c=d --exclude x --max-failed 1"
    given = vars(cli._parser().parse_args(["caption", "in", *flags.split(), "--narrow"]))
    del given["command"]
    keywords = {"places": False, "barred": False, "columns": {"a": "b", "c": "d"}, "narrow": True}
    options = CaptionOptions("in", out="o", exclude="x", max_failed=1.0, **keywords)
    assert CaptionOptions(**given) == options
    assert Refining.of(options) == Refining(narrow=True)
    with pytest.raises(dataclasses.FrozenInstanceError):
        options.narrow = False


@pytest.mark.parametrize("flags", ["", "--out o --max-t 3", "--out o --barred f --no-barred"])
def test_a_missing_shortened_or_contradicted_flag_exits_2(flags):
    with pytest.raises(SystemExit, match="2"):
        cli.main(["caption", "in", *flags.split()])


def test_embed_stores_what_caption_reads(tmp_path):
    (album := tmp_path / "photos/album").mkdir(parents=True)
    for number, photo in enumerate(COMPUTER[:2]):
        (album / f"{number}.jpg").write_bytes(photo.read_bytes())
    store = tmp_path / "store"
    assert groupcap.embed(album.parent, store=store).embedded == 2
    before = listing(store)
    summary = groupcap.caption(album.parent, store=store)
    assert (summary.embedded, summary.cached, listing(store)) == (0, 2, before)


@pytest.mark.parametrize(
    ("encoder", "tables", "usual"),
    [
        (SIGLIP, [], "balanced"),
        (SIGLIP, ["fastest", "exact"], "fastest"),
        (SIGLIP, ["int8", "exact"], "int8"),
        (SIGLIP.at("exact"), ["fastest"], "exact"),  # as a trained network's is
        (SIGLIP.at("exact"), ["fastest", "int8"], "int8"),
        (RESNET50, [], "exact"),
        (RESNET50.at("exact"), ["int8"], "int8"),
        (RESNET50, ["fastest", "balanced"], "exact"),
    ],
)
def test_a_store_keeps_the_speed_that_it_began_with(encoder, tables, usual, tmp_path):
    for speed in tables:
        store_for(encoder, speed, tmp_path).create()
    assert store_for(encoder, root=tmp_path).encoder.speed == usual


@pytest.mark.parametrize(
    ("encoder", "speed", "ending"),
    [
        (SIGLIP, "exact", ""),
        (SIGLIP, "int8", "-int8"),
        (SIGLIP, "balanced", "-balanced"),
        (RESNET50, "int8", "-int8"),
        (RESNET50, "balanced", ""),
        (RESNET50, "fastest", "-int8"),
    ],
)
def test_each_speed_names_its_table(encoder, speed, ending, tmp_path):
    name = f"{encoder.name}-{encoder.fingerprint}{ending}.lance"
    assert store_for(encoder, speed, tmp_path).uri == f"{tmp_path}/{name}"


def test_a_network_warns_of_features_that_are_unlike_those_it_learnt_from(tmp_path, caplog):
    store_for(SIGLIP.at("exact"), "int8", tmp_path)
    assert not caplog.text
    store_for(SIGLIP.at("exact"), "balanced", tmp_path)
    assert "trained at --speed exact" in caplog.text
