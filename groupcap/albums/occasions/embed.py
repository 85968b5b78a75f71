"""Embed the texts that the album step looks for in photos. Run this after changing the occasions.

python -m groupcap.albums.occasions.embed
"""

import logging

from groupcap.albums.occasions.catalogue import EMBEDDINGS, embeddings, occasions
from groupcap.albums.places import sight
from groupcap.storage import files


def texts() -> list[str]:
    signs = (sign for each in occasions() for sign in (*each.shows, *each.telling))
    return sorted({*signs, *sight.texts()})


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    files.write(str(EMBEDDINGS), embeddings().including(texts()).only(texts()).to_bytes())
