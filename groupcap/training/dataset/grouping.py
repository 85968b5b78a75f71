"""Match images by their captions' scene graphs (the paper's section 3.1)."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from functools import reduce

import numpy as np
import pyarrow as pa

from groupcap.captioners.english import PREPOSITIONS
from groupcap.photos.address import IMAGE_SCHEMA, ImageRef, files_named, image_table
from groupcap.storage.scratch import Scratch, batched
from groupcap.store.lookup import FOUND
from groupcap.training.dataset.phrases import PhraseType, phrases
from groupcap.training.dataset.pools import FULL, SPLITS, Images, Pool, Shape, Splitter
from groupcap.training.dataset.scene_graphs import parse_captions

_LINKS = PREPOSITIONS | {"and", "wearing"}  # words of a phrase that have no term
_WORDS = pa.list_(pa.string())
_PHRASE = pa.struct(
    {"text": pa.string(), "type": pa.string(), "subject": pa.string(), "terms": _WORDS}
)
PARSED_SCHEMA = pa.schema(
    {"image": pa.int32(), "phrases": pa.list_(_PHRASE), "objects": _WORDS, "terms": _WORDS}
)


def parse_table(captions: pa.Table) -> pa.Table:
    """Parse a table of `image` and `caption` into each caption's phrases, objects and terms."""
    graphs = parse_captions(captions["caption"].to_pylist())
    rows = [
        {
            "image": image,
            "phrases": [asdict(phrase) for phrase in phrases(graph)],
            "objects": list(graph.objects),
            "terms": list(graph.terms),
        }
        for image, graph in zip(captions["image"].to_pylist(), graphs, strict=True)
    ]
    return pa.Table.from_pylist(rows, PARSED_SCHEMA)


def parse_products(captions: pa.Table) -> pa.Table:
    """The same for a catalogue's, which need no parser: each is an attribute, a tab, a category."""
    rows = []
    for row in captions.to_pylist():
        attribute, category = row["caption"].split("\t")
        text = f"{attribute} {category}"
        terms = [part for word in text.split() if word not in _LINKS for part in word.split("-")]
        phrase = {"text": text, "type": PhraseType.ADJ_OBJ, "subject": category, "terms": terms}
        if terms:
            rows.append(row | {"phrases": [phrase], "objects": [category], "terms": terms})
    return pa.Table.from_pylist(rows, PARSED_SCHEMA)


def find_pools(
    scratch: Scratch,
    image_names: pa.ChunkedArray,
    splitter: Splitter,
    min_word_count: int,
    least: Shape = FULL,
) -> dict[str, list[Pool]]:
    """Each split's pools that can fill the `least` group, from the scratch table `parsed`."""
    whole = list(_corpus_pools(scratch, min_word_count, least))
    if splitter.by == "captions":
        return splitter.by_phrase(whole)
    split_of = np.array([SPLITS.index(splitter.split_of(name.as_py())) for name in image_names])
    return {s: list(within(whole, split_of == number, least)) for number, s in enumerate(SPLITS)}


def words_said(scratch: Scratch, labels: Iterable[str]) -> pa.ChunkedArray:
    """For each image in the scratch table `kept`, the labels' words that its captions use.

    Any form of a word counts: "A dog runs" has "dog", "dogs" and "running".
    """
    texts = pa.table({"text": sorted(set(labels))})
    scratch.load("labels", texts.schema, [texts])
    readings = """
        SELECT DISTINCT text, terms FROM (SELECT unnest(phrases, max_depth := 2) FROM parsed)
        SEMI JOIN labels USING (text)"""
    forms = {form for row in scratch.rows(readings) for form in _forms(row["text"], row["terms"])}
    schema = pa.schema({"word": pa.string(), "term": pa.string()})
    rows = [{"word": word, "term": term} for word, term in forms]
    scratch.load("forms", schema, [pa.Table.from_pylist(rows, schema)])
    query = """
        WITH image_words AS (
            SELECT image, word
            FROM (SELECT image, unnest(terms) AS term FROM parsed) JOIN forms USING (term)
            GROUP BY ALL HAVING count(DISTINCT term) >= len(string_split(word, '-')))
        SELECT coalesce(list(word ORDER BY word) FILTER (word IS NOT NULL), []) AS words
        FROM kept LEFT JOIN image_words USING (image) GROUP BY image ORDER BY image"""
    return scratch.table(query)["words"].cast(_WORDS)


def _forms(phrase: str, terms: list[str]) -> Iterable[tuple[str, str]]:
    """Each content word with its term. "long-haired" has two, and "parking lot" shares one."""
    words = [word for word in phrase.split() if word not in _LINKS for _ in word.split("-")]
    spread = [term for term in terms for _ in term.split()]
    return zip(words, spread, strict=True) if len(words) == len(spread) else []


def _corpus_pools(scratch: Scratch, min_word_count: int, least: Shape) -> Iterator[Pool]:
    showing, mentioning = _images_by(scratch, "objects"), _images_by(scratch, "terms")
    query = f"""
        WITH mentions AS (SELECT image, unnest(phrases, max_depth := 2) FROM parsed),
        votes AS (SELECT text, image, count(*)::INTEGER AS votes FROM mentions GROUP BY ALL),
        shared AS (
            SELECT text, list(image ORDER BY image) AS targets, list(votes ORDER BY image) AS votes
            FROM votes GROUP BY text HAVING count(*) >= {least.targets}),
        commonest_reading AS (
            SELECT text, type, subject, terms FROM mentions SEMI JOIN shared USING (text)
            GROUP BY text, type, subject, terms
            QUALIFY row_number() OVER (
                PARTITION BY text ORDER BY count(*) DESC, type, subject, terms) = 1)
        FROM shared JOIN commonest_reading USING (text) ORDER BY text"""
    for row in scratch.rows(query):
        lists = sorted((mentioning[term] for term in row["terms"]), key=len)
        if len(lists[0]) < min_word_count:
            continue
        # One caption may say "black dog" and another "in the snow". So an image is no reference
        # if its captions have all of the phrase's words between them.
        targets, context = np.array(row["targets"], np.int32), showing[row["subject"]]
        shown = _common(np.union1d(reduce(_common, lists), targets), context)
        votes = np.array(row["votes"], np.int32)
        pool = Pool(row["text"], row["type"], row["subject"], targets, votes, context, shown)
        if pool.fills(least):
            yield pool


def _images_by(scratch: Scratch, column: str) -> dict[str, Images]:
    """For each word in `column`, the images that have it, ascending."""
    query = f"""
        SELECT word, list(image ORDER BY image) AS images
        FROM (SELECT DISTINCT image, unnest({column}) AS word FROM parsed) GROUP BY word"""
    return {
        word.as_py(): images.values.to_numpy()
        for table in scratch.tables(query)
        for word, images in zip(table["word"], table["images"], strict=True)
    }


def within(pools: list[Pool], member: np.ndarray, least: Shape = FULL) -> Iterator[Pool]:
    """The pools cut down to some of the images, such as one split's."""
    contexts = {pool.subject: pool.context for pool in pools}
    contexts = {subject: images[member[images]] for subject, images in contexts.items()}
    for pool in pools:
        kept = member[pool.targets]
        part = replace(
            pool,
            targets=pool.targets[kept],
            votes=pool.votes[kept],
            context=contexts[pool.subject],
            shown=pool.shown[member[pool.shown]],
        )
        if part.fills(least):
            yield part


def _common(few: Images, many: Images) -> Images:
    """The intersection of two ascending arrays. Its cost grows with the size of `few`."""
    return few[many[np.searchsorted(many, few).clip(max=len(many) - 1)] == few]


# ---- A captioned corpus, held in scratch space while a dataset is made from it.

_SCHEMA = IMAGE_SCHEMA.append(pa.field("caption", pa.string()))
_KEPT = "corpus JOIN numbered USING (key, address) WHERE caption != ''"


class Corpus:
    def __init__(self, rows: Iterable[tuple[ImageRef, str]], scratch: Scratch) -> None:
        self._scratch = scratch
        scratch.load("corpus", _SCHEMA, map(_table, batched(rows)))

    def images(self) -> Iterator[pa.Table]:
        """A mention for each row."""
        return self._scratch.tables(
            "SELECT key, rowid AS mention, name, address, image_id FROM corpus"
        )

    def keep(self, found: Iterable[pa.Table]) -> pa.Table:
        """Go on with only the mentions that were `found` in the store, and return their images.

        Mentions with one `row` there are one image. The images come by name, which numbers them.
        """
        self._scratch.load("found", FOUND, found)
        self._scratch.db.execute("""
            CREATE TABLE readable AS
            SELECT name, address, key, row FROM corpus JOIN found ON corpus.rowid = mention
            WHERE row IS NOT NULL GROUP BY ALL ORDER BY min(mention);
            CREATE TABLE kept AS
            SELECT *, (row_number() OVER (ORDER BY name, key, address) - 1)::INTEGER AS image
            FROM readable WHERE rowid IN (SELECT min(rowid) FROM readable GROUP BY row);
            CREATE TABLE numbered AS
            SELECT DISTINCT readable.key, readable.address, image
            FROM readable JOIN kept USING (row)""")
        table = self._scratch.db.sql(
            "SELECT name, address, key FROM kept ORDER BY image"
        ).to_arrow_table()
        return table.set_column(1, "address", files_named(table["address"]))

    def numbers(self) -> dict[tuple[str, str], int]:
        """The number of each kept image, by the key and address of every mention of it."""
        return {(r["key"], r["address"]): r["image"] for r in self._scratch.rows("FROM numbered")}

    def count_captions(self) -> int:
        return self._scratch.value(f"SELECT count(*) FROM {_KEPT}")

    def captions(self, rows: int) -> Iterator[pa.Table]:
        """Tables of `image`, a number, and `caption`."""
        return self._scratch.tables(f"SELECT image, caption FROM {_KEPT}", rows)

    def statistics(self) -> dict[str, float]:
        words = r"len(regexp_extract_all(caption, '[\pL\pN]+(?:[-''][\pL\pN]+)*'))"
        query = f"""
            SELECT count(DISTINCT image) AS images, count(*) AS captions,
                round(avg({words}), 2) AS average_length
            FROM {_KEPT}"""
        return next(self._scratch.rows(query))


def _table(rows: list[tuple[ImageRef, str]]) -> pa.Table:
    images, captions = zip(*rows, strict=True)
    return image_table(images).append_column("caption", pa.array(captions, pa.string()))
