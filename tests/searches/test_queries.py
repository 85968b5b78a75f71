"""Refinements of real pictures, by the real encoder, from logs whose shoppers' wishes are known."""

import csv
import io
import random

import pytest
from PIL import Image, ImageDraw
from support.libraries import Library
from support.nights import read_output
from support.samples import COLOURS, encoded, side_table, write_jsonl
from support.sharding import cut_finely

import groupcap
from groupcap import InputError
from groupcap.inputs.products import role_of
from groupcap.searches import attributes
from groupcap.searches.ordinary import Ordinary
from groupcap.searches.rulings import refinement_id
from groupcap.searches.spellings import family_of, key_of, may_be_refined
from groupcap.storage import files

SHIRTS = [f"{colour}-{number}.jpg" for colour in COLOURS for number in range(3)]


def shirt(colour, number):
    image = Image.new("RGB", (200, 200), "white")
    half = [(82, 30), (55, 38), (18, 75), (40, 95), (58 - 3 * number, 78), (58, 180 - 8 * number)]
    outline = [*half, *((200 - x, y) for x, y in reversed(half)), (112, 44), (88, 44)]
    ImageDraw.Draw(image).polygon(outline, COLOURS[colour], "black")
    return encoded(image)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    library = Library(tmp_path_factory.mktemp("shop"))
    for name in SHIRTS:
        files.write(f"{library.photos}/{name}", shirt(name.split("-")[0], int(name[-5])))
    library.embed()
    return {"images": library.photos, "store": library.store}


def searches(query, wishes, count=60, order=None, user=None, seed=0):
    """Shoppers look less at later results, and mostly click the colour that they wish for."""
    rng = random.Random(seed)
    for number in range(count):
        wish, session = wishes[number % len(wishes)], f"{query} {seed} {number}"
        for position, name in enumerate(order or rng.sample(SHIRTS, len(SHIRTS)), 1):
            appeal = 0.5 if wish is None else 0.95 if name.startswith(wish) else 0.05
            yield {
                **{"session_id": session, "query": query, "image": name, "position": position},
                "clicked": int(rng.random() < appeal / position**0.5),
                **({"User ID": user(number)} if user else {}),
            }


def write_log(path, *parts):
    rows = [row for part in parts for row in part]
    writer = csv.DictWriter(text := io.StringIO(), list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    files.write(str(path), text.getvalue().encode())
    return path


def by_query(out):
    found = {}
    for row in side_table(out, "_queries"):
        found.setdefault(row["query"], []).append(row["suggestion"])
    return found


@pytest.fixture
def refine(shop, tmp_path):
    def run(*parts, **options):
        log = write_log(tmp_path / "log.csv", *parts)
        return by_query(groupcap.caption(log, out=tmp_path / "out", **shop, **options).out)

    return run


def test_each_intent_is_found_and_ranked_and_spellings_are_pooled(refine, tmp_path, monkeypatch):
    wishes = ["red", "red", "blue"]
    log = [*searches("t-shirt", wishes, 88), *searches("T-Shirt", wishes, 2)]
    assert refine(log, searches("shirt", [None])) == {
        "t-shirt": ["red t-shirt", "blue t-shirt"],
        "T-Shirt": ["red T-Shirt", "blue T-Shirt"],
    }
    rows = side_table(tmp_path / "out", "_queries")
    clicked = {row["session_id"] for row in log if row["clicked"]}
    red = {row["session_id"] for row in log if row["clicked"] and "red" in row["image"]}
    assert rows[0] == {
        **{"query": "T-Shirt", "suggestion": "red T-Shirt", "key": "t-shirt", "rank": 1},
        **{"sessions": len(red), "users": len(red), "share": round(len(red) / len(clicked), 4)},
        **{"lift": pytest.approx(2.3, abs=0.3), "examples": rows[0]["examples"]},
        "facets": {"colour": "red"},
    }
    assert sorted(rows[0]["examples"]) == SHIRTS[:3]
    cut_finely(monkeypatch)
    refine(random.Random(0).sample(log, len(log)), searches("shirt", [None]))
    assert side_table(tmp_path / "out", "_queries") == rows


def test_plurals_are_pooled_unless_their_shoppers_want_other_things(refine, tmp_path):
    few = [*searches("T-Shirts%21", ["red"], 2), *searches("t-shirt", ["red"])]
    assert refine(few, searches("shirt", ["red"]), searches("shirts", ["blue"], seed=1)) == {
        **{"t-shirt": ["red t-shirt"], "T-Shirts%21": ["red T-Shirts"]},
        **{"shirt": ["red shirt"], "shirts": ["blue shirts"]},
    }
    keys = {row["query"]: row["key"] for row in side_table(tmp_path / "out", "_queries")}
    assert keys["T-Shirts%21"] == "t-shirts"


def test_a_few_bots_make_no_refinement(refine):
    bots = searches("t-shirt", [None], 20, user=lambda n: f"bot {n}", seed=1)
    bots = [row | {"clicked": int("red" in row["image"])} for row in bots]
    assert refine(searches("t-shirt", [None], 280, user=str), bots) == {}


def test_the_summary_says_what_became_of_each_query(shop, tmp_path):
    parts = [
        searches(query, [wish], count, user=str)
        for query, wish, count in [
            *(("t-shirt", "red", 100), ("shirt", None, 30), ("tee", "red", 2), ("a*", "red", 9)),
            *(("shirt for wom", "red", 30), ("shirt for", "red", 30), ("camiseta", "red", 30)),
        ]
    ]
    summary = groupcap.caption(write_log(tmp_path / "log.csv", *parts), **shop)
    assert (summary.refined, summary.not_refined.pop("half_typed")) == (1, 2)
    others = ("no_preference", "not_a_query", "too_few_users", "unknown_words")
    assert summary.not_refined == dict.fromkeys(others, 1)
    assert summary.held_out == {
        "refinements": 1,
        "confirmed": 1,
        "lift": pytest.approx(3.3, abs=0.5),
    }
    assert "1 of 1 refinements held" in str(summary)


def test_what_is_ranked_first_is_not_taken_for_wanted(refine, caplog):
    assert refine(searches("t-shirt", [None], 200, order=SHIRTS), searches("shirt", [None])) == {}
    assert "_queries/ is empty" in caplog.text


def test_one_popular_product_is_no_intent(refine):
    logs = (searches(f"brand{n} t-shirt", ["red-1"], 60, user=str, seed=n) for n in range(10))
    assert len(refine(*logs)) <= 1  # by chance, the other two red ones may seem wanted too


def test_one_user_is_never_enough_and_cannot_outvote_the_others(refine, tmp_path):
    found = refine(
        searches("t-shirt", ["red"], 200, user=lambda n: "ann"),
        searches("t-shirt", ["green"], 30, user=lambda n: n, seed=1),
        searches("shirt", ["red"], user=lambda n: "ann" if n % 2 else "NULL"),
    )
    assert found == {"t-shirt": ["green t-shirt"]}
    assert 15 <= side_table(tmp_path / "out", "_queries")[0]["users"] <= 31


def test_a_refinement_never_repeats_contradicts_or_translates_its_query(refine):
    queries = [
        "blue t-shirt",
        "camiseta",
        "hose",
        "rote t-shirt",
        "t-shirt 555 010 0199",
        "my shirt",
    ]
    queries += ["cheap men's tshirt", "shirt size 10", "monkey t-shirt", "nice shirt sale"]
    assert refine(*(searches(query, ["red"], 30, user=str) for query in queries)) == {
        "my shirt": ["my red shirt"],
        "nice shirt sale": ["nice red shirt sale"],
        "cheap men's tshirt": ["cheap men's red tshirt"],
        "shirt size 10": ["red shirt size 10"],
    }


def test_a_catalogue_adds_its_own_words_in_any_language(refine, tmp_path):
    words = {"red": ("Acme", "roja"), "green": ("Borel", "verde"), "yellow": ("Borel", "oro")}
    rows = [
        {
            "image": name,
            "Brand": brand,
            "title": f"Camiseta {word} de algodón",
            "supplier": f"{word} ltd",
        }
        | {"category": "jersey" if name.startswith("blue") else "top"}
        for name in SHIRTS
        for brand, word in [words.get(name.split("-")[0], ("", "lisa"))]
    ]
    log = [*searches("camiseta", ["red"]), *searches("t-shirt", ["green", "yellow"])]
    catalogue = write_log(tmp_path / "catalogue.csv", rows)
    assert refine(log, catalogue=catalogue) == {
        "camiseta": ["camiseta roja"],
        "t-shirt": ["borel t-shirt"],
    }
    (barred := tmp_path / "barred.txt").write_text("blue\n")
    options = {"catalogue": catalogue, "barred": barred}
    assert refine(searches("shirt", ["blue"]), **options) == {"shirt": ["jersey"]}
    assert "jersey" not in refine(searches("shirt", ["blue"]), narrow=True, **options).get(
        "shirt", []
    )


def test_with_no_users_only_ordinary_queries_are_published(shop, tmp_path, caplog):
    private = "14 elm road springfield shirt"

    def night(day, *parts):
        log = write_log(tmp_path / "log.csv", *parts)
        return groupcap.nightly(log, out=tmp_path / "out", date=f"2026-03-0{day}", window=2, **shop)

    first = night(1, searches(private, ["red"], 30), searches("shirt", ["red"], 30))
    assert by_query(first.out) == first.example_refinements == {"shirt": ["red shirt"]}
    assert "may be one person's: 1\n" in caplog.text
    assert "the log names no users" in caplog.text
    assert "elm" not in repr(first)
    caplog.set_level("INFO", "groupcap")
    by_ann = night(2, searches(private, ["red"], 30, user=lambda n: "ann", seed=1))
    assert by_query(by_ann.out) == {"shirt": ["red shirt"]}
    assert "users are told apart by User ID" in caplog.text
    by_many = night(2, searches(private, ["red"], 30, user=str, seed=1))
    assert by_query(by_many.out)[private] == [f"red {private}"]


@pytest.mark.parametrize(
    "query",
    [
        *("caps", "cheap men's black leather jacket", "navy blue dresses", "black and white dog"),
        *("dog in snow", "shoes for women size 10", "t-shirt", "tee", "golden retriever"),
        *("acme cap", "red acme cap", "camiseta roja", "phone 15 case", "kurtas"),
        "womens wool winter coat",
    ],
)
def test_ordinary_queries(query):
    products = [["acme", "camiseta roja"], ["case for phone 15"]]
    assert Ordinary(["kurta"]).includes(query, products)


@pytest.mark.parametrize(
    "query",
    [
        *("14 elm road cap", "elm road cap", "orange street cap", "cap rose hill", "cap 14"),
        *("ruby brown cap", "rusty young cap", "summer brown cap", "james", "jack white shirt"),
        *("cap for olive", "cap size 90210", "cap in springfield", "elm lane cap", "rose hill cap"),
    ],
)
def test_names_and_streets_are_not_ordinary_whatever_their_words(query):
    assert not Ordinary().includes(query, [["elm cap"], ["lane cap"], ["rose cap"]])


def test_a_catalogues_internal_columns_are_never_published(refine, tmp_path):
    internal = {"margin_class": "high margin", "price_type": "clearance", "profit": "large"}
    internal |= {"internal_category": "dead stock", "custom_label_0": "push shirt", "tags": "sale"}
    rows = [
        {"image": name} | {column: text * ("red" in name) for column, text in internal.items()}
        for name in SHIRTS
    ]
    catalogue = write_log(tmp_path / "catalogue.csv", rows)
    assert refine(searches("red shirt", ["red"]), catalogue=catalogue) == {}


def test_a_catalogues_columns_are_known_by_their_whole_names():
    columns = {
        "title": "Title, productDisplayName, prod_name, title_de, label",
        "category": "type, articleType, subCategory, product_type_name, category_2, Category (en)",
        "attribute": "baseColour, colour_group_name, brand_name, sleeve_length, attribute_1",
        "audience": "gender, Age Group, target_audience",
        None: "supplier_name, supplier_brand, tax_class, stock_type, stage, footprint, family_name",
    }
    for role, names in columns.items():
        assert {name: role_of(name) for name in names.split(", ")} == dict.fromkeys(
            names.split(", "), role
        )


def test_a_catalogue_must_name_the_logs_images(refine, tmp_path, caplog):
    def run(names):
        catalogue = tmp_path / "catalogue.csv"
        catalogue.write_text("image,brand\n" + "".join(f"{name},acme\n" for name in names))
        return refine(searches("shirt", ["red"], 30), catalogue=catalogue)

    with pytest.raises(InputError, match=r"it has 'SKU1', and the log has 'blue-0\.jpg'"):
        run(["SKU1"])
    with pytest.raises(InputError, match="names no images"):
        run([])
    assert run(SHIRTS[:-2]) == {"shirt": ["red shirt"]}
    assert f"lacks 2 of the log's {len(SHIRTS)} images, such as {SHIRTS[-2]!r}" in caplog.text


def test_a_wrong_catalogue_is_refused_before_any_image_is_read(web, tmp_path):
    log = write_log(tmp_path / "log.csv", searches("shirt", ["red"], 3))
    options = {"images": web.url, "allow_hosts": ["127.0.0.1"], "store": tmp_path / "store"}
    catalogue = write_log(tmp_path / "catalogue.csv", [{"image": "SKU1", "brand": "acme"}])
    with pytest.raises(InputError, match="has none of the log's images"):
        groupcap.caption(log, catalogue=catalogue, **options)
    assert not web.requests


def by_id(rows):
    return [
        {name: cell for name, cell in row.items() if name != "image"} | {"sku": row["image"][:-4]}
        for row in rows
    ]


def products(path, pictured=SHIRTS, listed=SHIRTS):
    rows = [
        {"id": number, "SKU": name[:-4], "image": name * (name in pictured)}
        | {"Brand": "Acme" if "green" in name else "Borel " + "xyz"[int(name[-5])] * 3}
        for number, name in enumerate(listed)
    ]
    return write_log(path, rows)


def test_ids_and_queries_only_give_the_same_refinements(shop, tmp_path, monkeypatch):
    log = [*searches("t-shirt", ["red"]), *searches("green shirt", ["green"])]
    log = [{"User ID": row["session_id"]} | row for row in log]
    options = shop | {"catalogue": products(tmp_path / "products.csv"), "out": tmp_path / "out"}

    def run(rows, **more):
        summary = groupcap.caption(write_log(tmp_path / "log.csv", rows), **options, **more)
        found = side_table(summary.out, "_queries")
        return summary, [row | {"examples": set(row["examples"])} for row in found]

    whole, expected = run(log)
    assert {row["suggestion"] for row in expected} == {"red t-shirt", "green acme shirt"}
    assert run(by_id(log))[1] == expected
    cut_finely(monkeypatch)
    summary, found = run(by_id(log), queries_only=True)
    assert found == expected
    assert (summary.groups, summary.searches, summary.skipped) == (0, whole.groups, whole.skipped)
    assert not list((tmp_path / "out").glob("*.parquet"))


@pytest.mark.parametrize("queries_only", [False, True])
def test_a_product_needs_no_picture_and_may_share_one(shop, tmp_path, queries_only):
    pictured, listed = [n for n in SHIRTS if "green" not in n], SHIRTS[1:]
    catalogue = products(tmp_path / "products.csv", pictured, listed)
    catalogue.write_text(catalogue.read_text().replace("blue-1.jpg", "blue-2.jpg"))
    log = write_log(tmp_path / "log.csv", by_id(searches("shirt", ["green"])))
    summary = groupcap.caption(log, catalogue=catalogue, queries_only=queries_only, **shop)
    (row,) = side_table(summary.out, "_queries")
    assert (row["suggestion"], row["facets"]) == ("acme shirt", {"Brand": "Acme"})
    assert set(row["examples"]) == {"green-0", "green-1", "green-2"}
    assert (summary.unlisted, summary.images, summary.failed) == (1, len(pictured) - 2, 0)
    assert "Not in the catalogue: 1 product\n" in str(summary)


@pytest.mark.parametrize("spelt", [list, str])
def test_a_catalogues_cell_may_be_a_list(shop, tmp_path, spelt):
    rows = [
        {"sku": name[:-4], "material": spelt(["Wool", "Hemp" if "red" in name else "Silk"])}
        | {"image": ""}
        for name in SHIRTS
    ]
    log = write_log(tmp_path / "log.csv", by_id(searches("shirt", ["red"])))
    catalogue = write_jsonl(tmp_path / "products.jsonl", rows)
    summary = groupcap.caption(log, catalogue=catalogue, queries_only=True, **shop)
    (row,) = side_table(summary.out, "_queries")
    assert (row["suggestion"], row["facets"]) == ("hemp shirt", {"material": "Hemp"})


@pytest.mark.parametrize(("logged", "listed"), [("{}.0", "{}"), ("{}", "{}.0")])
def test_ids_that_were_written_as_floats_still_match(shop, tmp_path, logged, listed):
    rows = [{"id": listed.format(n), "image": name} for n, name in enumerate(SHIRTS)]
    log = list(searches("shirt", ["red"]))
    for row in log:
        row["item_id"] = logged.format(SHIRTS.index(row.pop("image")))
    options = shop | {"catalogue": write_log(tmp_path / "products.csv", rows), "queries_only": True}
    summary = groupcap.caption(write_log(tmp_path / "log.csv", log), **options)
    assert (summary.example_refinements, summary.unlisted) == ({"shirt": ["red shirt"]}, 0)


def test_a_log_of_ids_needs_a_catalogue_of_them(shop, tmp_path):
    log = write_log(tmp_path / "log.csv", by_id(searches("shirt", ["red"], 3)))
    for row, message in [
        (None, r"names products by id, such as 'blue-0'\. Add --catalogue"),
        ({"image": SHIRTS[0]}, "has no column product_id"),
        ({"sku": "7"}, "none of the log's products: it has '7', and the log has 'blue-0'"),
    ]:
        catalogue = row and write_log(tmp_path / "products.csv", [row])
        with pytest.raises(InputError, match=message):
            groupcap.caption(log, catalogue=catalogue, **shop)


def test_a_window_knows_products_that_only_earlier_nights_showed(shop, tmp_path):
    options = shop | {"out": tmp_path / "out", "window": 2, "queries_only": True}
    options["catalogue"] = products(tmp_path / "products.csv")
    first = [*searches("t-shirt", ["red"]), *searches("green shirt", ["green"])]
    for day, rows in enumerate([first, searches("top", [None], 9, SHIRTS[:1])], 1):
        log = write_log(tmp_path / "log.csv", by_id(rows))
        assert by_query(groupcap.nightly(log, date=f"2026-03-0{day}", **options).out) == {
            "t-shirt": ["red t-shirt"],
            "green shirt": ["green acme shirt"],
        }


def test_a_window_pools_days_without_their_logs(shop, folder, tmp_path):
    def night(day, **options):
        options |= {"date": f"2026-03-0{day}", "out": folder, "min_sessions": 12}
        return groupcap.nightly(tmp_path / "{date}.csv", kind="clicks", **shop, **options).out

    for day in (1, 2, 3):
        log = write_log(tmp_path / f"2026-03-0{day}.csv", searches("t-shirt", ["red"], 7, seed=day))
        assert by_query(night(day)) == {}
        log.write_text("")
    (tmp_path / "2026-03-04.csv").touch()
    assert by_query(night(4, window=4)) == {"t-shirt": ["red t-shirt"]}
    assert len(read_output(f"{folder}/date=2026-03-04")) == 0
    assert by_query(night(4, window=2)) == {}
    with pytest.raises(InputError, match="--window must be from 1 to 90"):
        night(4, window=0)


@pytest.mark.parametrize(
    "query",
    [
        *("*", "dog -cat", "site:dog", "dog*", "x" * 3000, "www example com", "🐕"),
        *("ann@example.org", "hat +1 (555) 010-0199", "hat 5550100199", "call 555-0100"),
    ],
)
def test_queries_that_get_nothing(query):
    assert not may_be_refined(key_of(query))


@pytest.mark.parametrize("query", ["Women's  T-Shirt", "iphone 15 case", "h&m dress", "कुर्ता", "狗"])
def test_queries_that_may_be_refined(query):
    assert may_be_refined(key_of(query))


@pytest.mark.parametrize(
    "logged",
    [
        *("men's+red+caps", "men%27s%20red%20cap", "men%2527s red cap", "men&#39;s red cap"),
        *("men&amp;#39;s red cap", "“men\u2019s red cap”", "'mens red cap'", "mens \uff52ed cap?!"),
        *("men's, red cap.", "(mens) red cap\\", "mens red - cap /"),
    ],
)
def test_a_query_as_it_is_logged_pools_with_the_plain_one(logged):
    assert family_of(logged) == family_of("men's red cap")
    assert key_of(logged).replace("'", "").removesuffix("s") == "mens red cap"


def test_plurals_pool_and_other_words_do_not():
    for pair in ("tie ties", "dress dresses", "hoodie hoodies", "puppy puppies", "t-shirt tshirts"):
        assert len(set(map(family_of, pair.split()))) == 1
    for pair in ("cap cape", "tie ti", "hoodie hoodi"):
        assert len(set(map(family_of, pair.split()))) == 2
    assert refinement_id("cap", "grey cap") == refinement_id("Caps", "gray Caps")
    assert key_of("Acme™ cap®") == "acme cap"
    for kept in ("100%acrylic", "h&m", "boys' 2.5 cap", "this&that"):
        assert key_of(kept) == kept


def test_the_shipped_embeddings_are_those_of_the_attributes():
    assert list(attributes.embeddings().rows) == attributes.texts()
