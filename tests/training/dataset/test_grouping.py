import itertools

import numpy as np
import pyarrow as pa
import pytest
from support.samples import toy_data

from groupcap import InputError
from groupcap.storage import files
from groupcap.storage.scratch import open_scratch
from groupcap.storage.staging import open_staging
from groupcap.training.dataset.folder import DATASET_FILES, Dataset
from groupcap.training.dataset.grouping import PARSED_SCHEMA, find_pools, parse_table, words_said
from groupcap.training.dataset.pools import SPLITS, Pool, Splitter


def pools_of(photos, splitter=Splitter(held_out=0), min_word_count=1):  # noqa: B008
    """`photos` holds a list of captions for each image."""
    rows = [{"image": n, "caption": text} for n, texts in enumerate(photos) for text in texts]
    names = pa.chunked_array([[f"{n}.jpg" for n in range(len(photos))]])
    with open_scratch() as scratch:
        scratch.load("parsed", PARSED_SCHEMA, [parse_table(pa.Table.from_pylist(rows))])
        return find_pools(scratch, names, splitter, min_word_count)


DOGS = [
    *[["A black dog runs in the snow.", "A dog in the snow."]] * 5,  # 0 to 4
    ["A black dog.", "A dog is standing in the snow."],  # 5 shows the whole, in two captions
    *[["A dog on a beach."]] * 15,  # 6 to 20
    *[["A cat in the snow."]] * 5,  # they share no subject, and have no references of their own
]


def test_targets_share_the_graph_and_references_only_its_subject():
    pools = {pool.phrase: pool for pool in pools_of(DOGS)["train"]}
    assert list(pools) == ["black dog", "black dog in snow", "dog in snow"]
    whole = pools["black dog in snow"]
    assert (whole.type, whole.targets.tolist()) == ("Att-Sub-Rel-Obj", [0, 1, 2, 3, 4])
    assert sorted(whole.draw_references(99, np.random.default_rng(0))) == list(range(6, 21))
    assert pools["dog in snow"].votes.tolist() == [2, 2, 2, 2, 2, 1]


def test_an_image_has_the_phrases_words_in_any_form():
    captions = [
        "A long-haired man rides a bike. A man in a parking lot.",
        "Men ride.",
        "A long lot.",
    ]
    rows = [{"image": number, "caption": text} for number, text in enumerate(captions)]
    labels = ["long-haired man riding bike", "man in parking lot"]
    with open_scratch() as scratch:
        scratch.load("parsed", PARSED_SCHEMA, [parse_table(pa.Table.from_pylist(rows))])
        scratch.db.execute("CREATE TABLE kept AS SELECT range AS image FROM range(4)")
        words = words_said(scratch, labels).to_pylist()
    assert words == [
        ["bike", "long-haired", "lot", "man", "parking", "riding"],
        ["man", "riding"],
        [],
        [],
    ]


def test_phrases_with_a_rare_word_are_dropped():
    assert [pool.phrase for pool in pools_of(DOGS, min_word_count=7)["train"]] == ["dog in snow"]


@pytest.fixture(scope="module")
def corpus():
    colours, places = ["black", "white", "brown"], ["snow", "water", "grass", "park"]
    return [[f"A {c} dog in the {p}."] for c, p in itertools.product(colours, places)] * 30


def test_the_images_split_puts_no_photo_in_two_splits(corpus):
    pools = pools_of(corpus, Splitter("images", 0.2))
    used = [{n for pool in pools[s] for n in [*pool.targets, *pool.context]} for s in SPLITS]
    assert all(used)
    assert sum(map(len, used)) == len(set.union(*used)) == len(corpus)


def test_the_captions_split_puts_no_phrase_in_two_splits(corpus):
    pools = pools_of(corpus, Splitter("captions", 0.2))
    phrases = [{pool.phrase for pool in pools[split]} for split in SPLITS]
    assert all(phrases)
    assert sum(map(len, phrases)) == len(set.union(*phrases)) == 3 + 4 + 12


@pytest.mark.parametrize("seed", range(20))
def test_references_are_exactly_the_context_less_what_shows_the_phrase(seed):
    rng = np.random.default_rng(seed)
    context = np.sort(rng.choice(100, 30, replace=False))
    shown = np.sort(rng.choice(context, seed, replace=False))
    pool = Pool("", "", "", shown, shown, context, shown)
    assert sorted(pool.draw_references(30, rng)) == sorted(set(context) - set(shown))


def test_a_dataset_comes_back_as_it_was_written(folder):
    dataset = toy_data().dataset
    with open_staging(folder, DATASET_FILES) as staging:
        dataset.stage(staging, {})
        with pytest.raises(InputError, match="not a finished dataset"):
            Dataset.read(folder)
        staging.publish()
    copy = Dataset.read(folder)
    assert (copy.fingerprint, copy.images) == (dataset.fingerprint, dataset.images)
    assert copy.pools["test"][4].context.tolist() == list(range(150, 180))
    assert copy.statistics() == {
        **{"size": 36, "train": 12, "validation": 12, "test": 12},
        **{"images": 180, "phrases": 6, "vocabulary": 9, "average_length": 3.33},
    }
    files.write(f"{folder}/dataset.json", b'{"format_version": 2}')
    with pytest.raises(InputError, match="format version 2"):
        Dataset.read(folder)
