"""Addresses of images or folders -> their rows, erased from every encoder's table."""

import os

from groupcap.encoders.encoder import EVERY_ENCODER
from groupcap.errors import InputError
from groupcap.photos.address import is_web
from groupcap.redaction import without_secrets
from groupcap.storage import files
from groupcap.storage.files import Location
from groupcap.storage.scratch import open_scratch
from groupcap.store.related import related_keys
from groupcap.store.table import FeatureStore
from groupcap.summaries import ForgetSummary


def forget(images: Location | list[Location], *, store: Location | None = None) -> ForgetSummary:
    """Erase all that the store holds of these images, and of all images under these folders."""
    given = images if isinstance(images, list | tuple) else [images]
    addresses = [_address(os.fspath(image)) for image in given]
    tables = [FeatureStore(store, encoder) for encoder in EVERY_ENCODER]
    if not (existing := [table for table in tables if table.exists()]):
        raise InputError(f"{tables[0].root} is not a feature store")
    with open_scratch() as scratch:
        keys, elsewhere, copies, unmatched = related_keys(existing, addresses, scratch)
    erased = {table.encoder.title: table.erase(keys) for table in existing}
    return ForgetSummary(
        store=tables[0].root, erased=erased, elsewhere=elsewhere, copies=copies, unmatched=unmatched
    )


def _address(image: str) -> str:
    """In the form that the store holds."""
    if not image.strip():  # an unset shell variable must not mean the current folder
        raise InputError("an image or folder to forget is empty")
    return without_secrets(image) if is_web(image) else files.absolute(image)
