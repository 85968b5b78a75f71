"""Erase images from every table of the store, and owners from an output."""

import os
from unicodedata import normalize

from groupcap.commands import takes
from groupcap.encoders.encoder import EVERY_ENCODER
from groupcap.errors import InputError
from groupcap.options import ForgetOptions
from groupcap.photos.address import is_web
from groupcap.redaction import without_secrets
from groupcap.review.erasing import Erasure
from groupcap.storage import files
from groupcap.storage.scratch import open_scratch
from groupcap.store.related import Related, related_keys
from groupcap.store.table import FeatureStore
from groupcap.summaries import ForgetSummary


@takes(ForgetOptions)
def forget(options: ForgetOptions) -> ForgetSummary:
    """Erase these images and folders from the store, and these owners from the output `out`."""
    addresses, out = [_address(os.fspath(image)) for image in options.images], options.out
    erasure = Erasure([normalize("NFC", owner) for owner in options.owners])
    if bool(erasure.owners) == (out is None) or not all(map(str.strip, erasure.owners)):
        raise InputError("--owner NAME and --out OUTPUT go together")
    if not (addresses or erasure.owners):
        raise InputError("name images or folders to forget, or --owner and --out")
    tables = [FeatureStore(options.store, encoder) for encoder in EVERY_ENCODER]
    existing = [table for table in tables if addresses and table.exists()]
    if addresses and not existing:
        raise InputError(f"{tables[0].root} is not a feature store")
    if out is not None:
        erasure.erase_from(files.absolute(out))
    with open_scratch() as scratch:
        related = related_keys(existing, addresses, scratch) if addresses else Related([], 0, 0, [])
    return ForgetSummary(
        store=tables[0].root,
        erased={table.encoder.title: table.erase(related.keys) for table in existing},
        elsewhere=related.elsewhere,
        copies=related.copies,
        erased_from_output=dict(erasure.counts),
        unmatched=related.unmatched + [o for o in erasure.owners if o not in erasure.found],
    )


def _address(image: str) -> str:
    """In the form that the store holds."""
    if not image.strip():  # an unset shell variable must not mean the current folder
        raise InputError("an image or folder to forget is empty")
    return without_secrets(image) if is_web(image) else files.absolute(image)
