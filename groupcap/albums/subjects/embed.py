"""Embed the subjects that are new or changed. Run this after editing the tree.

python -m groupcap.albums.subjects.embed
"""

import logging

import numpy as np

from groupcap.albums.subjects.evidence import EMBEDDINGS, described
from groupcap.albums.subjects.tree import subjects
from groupcap.captioners.lexicon.embeddings import Embeddings
from groupcap.storage import files

_NAME_COUNTS = 2  # beside all that its photos show


def main() -> None:
    stored = Embeddings.read(EMBEDDINGS)
    new = [each for each in subjects().values() if described(each) not in stored.rows]
    texts = Embeddings({}).including([text for each in new for text in (each.name, *each.shows)])
    for each in new:
        shows = texts.unit(each.shows).mean(0)
        vector = _NAME_COUNTS * texts.unit([each.name])[0] + shows / np.linalg.norm(shows)
        stored.rows[described(each)] = np.rint(127 * vector / abs(vector).max()).astype(np.int8)
    files.write(str(EMBEDDINGS), stored.only([*map(described, subjects().values())]).to_bytes())


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    main()
