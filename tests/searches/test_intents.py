"""What is wanted and what is only popular, in a shop whose products differ in appeal."""

import numpy as np
import pytest

from groupcap.commands.models import job_options
from groupcap.job.refining import refiner_of
from groupcap.options import CaptionOptions, Refining
from groupcap.searches.pools import pooled
from groupcap.searches.refinements import Shelf

COLOURS = ["Red", "Blue", "Green", "Black", "White"]
TEXTS = {
    f"{n:02}": {
        "Colour": COLOURS[n % 5],
        "style": "polo" if n % 3 == 0 else "",
        "gender": "Women" if n % 4 == 0 else "Men",
        "material": "knit" if n % 7 else "linen",
    }
    for n in range(60)
}
QUERIES = [f"{word} t-shirt" for word in ("new", "cheap", "best", "nice", "good", "cool", "cute")]


@pytest.fixture(scope="module")
def refine(tmp_path_factory):
    model = job_options(CaptionOptions("", store=tmp_path_factory.mktemp("store"))).model
    refiner = refiner_of(model, Refining())

    def run(wishes, appeal=None, seed=0):
        rng = np.random.default_rng(seed)
        appeal = np.exp(rng.normal(0, 0.6, 60)) if appeal is None else appeal
        pools = [pooled(q, list(searches(q, wishes.get(q), appeal, rng)), True) for q in QUERIES]
        shelf, totals = Shelf({}, TEXTS, {}), {}
        for pool in pools:
            for result, more in refiner.appeal([pool], shelf):
                totals[result] = totals.get(result, 0) + more
        verdicts = (v for p in pools for v in refiner.refine([p], shelf._replace(appeal=totals)))
        return {each.text_for(v.pool.key): each.facets for v in verdicts for each in v.refinements}

    return run


def searches(query, wish, appeal, rng):
    """Half of a query's shoppers have its wish, and the others browse."""
    fits = np.array([bool(wish) and wish <= {*texts.values()} for texts in TEXTS.values()])
    for number in range(300):
        shown = rng.permutation(60)[:20]
        chances = np.where(fits[shown], 0.6, 0.01) if wish and number % 2 else 0.06
        is_clicked = rng.random(20) < chances * appeal[shown]
        if is_clicked.any():
            order = [f"{n:02}" for n in (*shown[is_clicked], *shown[~is_clicked])]
            search = {"user": str(number), "query": query, "caption": None, "pulls": [1.0] * 20}
            yield search | {"shown": order, "clicks": int(is_clicked.sum())}


def test_pairs_and_audiences_read_well_and_have_the_catalogues_own_facets(refine):
    wishes = {"nice t-shirt": {"Red", "polo"}, "cheap t-shirt": {"Women", "Blue"}}
    assert refine(wishes | {"new t-shirt": {"Green"}}) == {
        "nice red polo t-shirt": {"Colour": "Red", "style": "polo"},
        "cheap women's blue t-shirt": {"Colour": "Blue", "gender": "Women"},
        "new green t-shirt": {"Colour": "Green"},
    }


@pytest.mark.parametrize("seed", range(3))
def test_popular_products_that_share_a_colour_make_no_refinement(refine, seed):
    appeal = np.exp(np.random.default_rng(seed).normal(0, 0.6, 60))
    appeal[[0, 5]] = 8
    assert refine({}, appeal, seed) == {}


def test_a_wish_that_all_queries_share_is_not_taken_for_appeal(refine):
    assert len(refine(dict.fromkeys(QUERIES, frozenset({"Red"})))) == len(QUERIES)


def test_what_nearly_all_results_fit_narrows_nothing(refine):
    assert not any("knit t" in text for text in refine({"new t-shirt": {"knit"}}))
