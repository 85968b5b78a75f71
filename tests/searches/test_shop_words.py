"""What a catalogue's cells offer as refinements."""

import pytest

from groupcap.searches.additions import refined
from groupcap.searches.shop_words import shop_candidates


def offered(query, *products):
    return {refined(query, [a]): a.facet for a, _ in shop_candidates(query, products, True)}


@pytest.mark.parametrize(
    ("column", "cell", "expected"),
    [
        ("colour", "Black/White", {"black shirt", "white shirt"}),
        ("colour", "N/A", set()),
        ("colour", "Assorted", set()),
        ("material", "80% Cotton, wool 20%", {"cotton shirt", "wool shirt"}),
        ("sleeve", "", set()),
        ("brand", "Acme, Inc.", {"acme shirt"}),
        ("brand", "Acme™|Borel®", {"acme shirt", "borel shirt"}),
        ("brand", "Under Canvas", {"under canvas shirt"}),
        ("brand", "Unbranded", set()),
        ("brand", "No Brand", set()),
        ("category", "Men/Tops/Polos", {"polos"}),
        ("category", "Home > Women", {"women's shirt"}),
        ("category", "Sale, New Arrivals, Clothing, Tops, Tunics", {"tunics"}),
        ("title", "Hot Sale Slim Fit Shirt - Navy, Size M", {"slim fit shirt", "navy shirt"}),
        ("title", "Polka Dot Shirt with Pocket", {"polka dot shirt", "shirt with pocket"}),
        ("title", "Shirt Women", {"women's shirt"}),
    ],
)
def test_cells_as_shops_fill_them(column, cell, expected):
    assert set(offered("shirt", {column: cell})) == expected


def test_what_a_title_repeats_has_the_facet_of_its_own_column():
    stated = {"title": "The Far Shore Shirt, Red", "Brand": "The Far Shore", "Colour": "Red"}
    assert offered("shirt", stated, {"title": "Red Shirt"}) == {
        "the far shore shirt": ("Brand", "The Far Shore"),
        "red shirt": ("Colour", "Red"),
    }
