"""Registered models: their names, their versions, and the aliases `champion` and `previous`."""

import re
from contextlib import ExitStack
from datetime import UTC, datetime

import mlflow
from mlflow.entities.model_registry import RegisteredModel
from mlflow.exceptions import MlflowException

from groupcap.captioners.model import Model
from groupcap.errors import InputError, RunError
from groupcap.registry.client import connect, is_unity_catalog
from groupcap.storage.temporary import temporary_folder

_MODEL_URI = re.compile(r"models:/(?P<name>[^/@]+)(?:/(?P<version>\d+)|@(?P<alias>[\w-]+))")
_ABSENT = ("RESOURCE_DOES_NOT_EXIST", "NOT_FOUND")  # the second is Unity Catalog's


def check_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise InputError(
            f"a model's name is made of letters, digits, '_', '.' and '-': not {name!r}"
        )
    if is_unity_catalog() and not re.fullmatch(r"[^.]+\.[^.]+\.[^.]+", name):
        raise InputError(f"Unity Catalog names a model CATALOG.SCHEMA.MODEL: not {name!r}")


def add_version(name: str, source: str, run_id: str) -> str:
    """Register a run's model folder as the next version of `name`, and return the version's URI."""
    with connect() as client:
        if _find_model(client, name) is None:
            client.create_registered_model(name)
        made = client.create_model_version(name, source, run_id=run_id)
    return f"models:/{made.name}/{made.version}"


def fetch_model(uri: str) -> Model:
    """The model at `models:/NAME/VERSION` or `models:/NAME@ALIAS`, named by its version."""
    if not (parts := _MODEL_URI.fullmatch(uri)):
        raise InputError(f"{uri}: expected models:/NAME/VERSION or models:/NAME@ALIAS")
    with connect() as client, temporary_folder() as folder:
        try:
            if parts["alias"]:
                found = client.get_model_version_by_alias(parts["name"], parts["alias"])
            else:
                found = client.get_model_version(parts["name"], parts["version"])
        except MlflowException as error:
            if error.error_code in (*_ABSENT, "INVALID_PARAMETER_VALUE"):
                hint = "; `groupcap promote` makes a champion" * (parts["alias"] == "champion")
                raise InputError(f"{uri} is not in the registry: {error.message}{hint}") from error
            raise
        source = name = f"models:/{found.name}/{found.version}"
        # Unity Catalog gives credentials for a version's files only to a download by `models:/`
        # URI. Other registries need the files' own address, because MLflow would resolve that URI
        # in its default registry, which may not be `client`'s.
        if not is_unity_catalog():
            source = client.get_model_version_download_uri(found.name, found.version)
        copy = mlflow.artifacts.download_artifacts(
            source, dst_path=str(folder), tracking_uri=client.tracking_uri
        )
        return Model.read(copy.rstrip("/"), name)


def champion_of(name: str) -> str | None:
    return _version_with_alias(name, "champion")


def previous_of(name: str) -> str | None:
    return _version_with_alias(name, "previous")


def crown(name: str, model: str, in_place_of: str | None, forced: str | None = None) -> None:
    """Point the alias `champion` at `model`, and `previous` at `in_place_of`, or change nothing.

    `in_place_of` is the champion that the caller last saw. If another version has become the
    champion since, this raises a RunError. `forced` is for the tag of a model that did not pass.
    """
    if (current := champion_of(name)) != in_place_of:
        raise RunError(f"{current} became the champion meanwhile; run the command again")
    moves = [("previous", previous_of(name), in_place_of), ("champion", in_place_of, model)]
    with connect() as client, ExitStack() as undo:
        for alias, old, new in moves:
            if new is not None:
                _point(client, name, alias, new)
                undo.callback(_point, client, name, alias, old)
        if forced:
            text = f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC, {forced}"
            client.set_model_version_tag(name, model.rpartition("/")[2], "groupcap_forced", text)
        undo.pop_all()


def _point(client: mlflow.MlflowClient, name: str, alias: str, model: str | None) -> None:
    if model is None:
        client.delete_registered_model_alias(name, alias)
    else:
        client.set_registered_model_alias(name, alias, model.rpartition("/")[2])


def _version_with_alias(name: str, alias: str) -> str | None:
    """The URI of the version that has the alias, or None if no version has it."""
    with connect() as client:
        if (found := _find_model(client, name)) is None:
            raise InputError(f"there is no model {name} in the registry")
    version = found.aliases.get(alias)
    return None if version is None else f"models:/{found.name}/{version}"


def _find_model(client: mlflow.MlflowClient, name: str) -> RegisteredModel | None:
    """The registered model, or None. It uses no search, since Unity Catalog's takes no filter."""
    try:
        return client.get_registered_model(name)
    except MlflowException as error:
        if error.error_code in _ABSENT:
            return None
        raise
