"""A model in MLflow's `pyfunc` form, which `mlflow.pyfunc.load_model` and its servers can run."""

import base64
import hashlib
import importlib.metadata
import os
import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

import mlflow
import mlflow.pyfunc
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.protos.databricks_pb2 import BAD_REQUEST
from mlflow.types.schema import AnyType, Array, ColSpec, DataType, Schema

import groupcap
from groupcap import __version__, limits
from groupcap.captioners.direct import LoadedModel, checked_query
from groupcap.captioners.model import Model
from groupcap.errors import InputError
from groupcap.options import SpeedOptions
from groupcap.photos.policy import ReadPolicy, hosts_in_environment
from groupcap.store.memory import MemoryStore
from groupcap.store.speeds import store_for

# Every registered model names this module, and MLflow calls the `_load_pyfunc` that it finds there.
_LOADER_MODULE = "groupcap.registry"

_TEXTS = Array(DataType.string)
SIGNATURE = ModelSignature(
    inputs=Schema(
        [
            ColSpec(_TEXTS, "targets"),
            # A list of texts. Were that declared, MLflow would refuse a row that lacks it.
            ColSpec(AnyType(), "references", required=False),
            ColSpec(DataType.string, "query", required=False),
        ]
    ),
    outputs=Schema(
        [
            ColSpec(DataType.string, "caption", required=False),
            ColSpec(DataType.double, "confidence"),
            ColSpec(_TEXTS, "alternatives"),
            ColSpec(DataType.string, "status"),
            ColSpec(DataType.string, "cover", required=False),
            ColSpec(DataType.long, "n_targets"),
            ColSpec(DataType.long, "n_references"),
            ColSpec(_TEXTS, "failures"),
        ]
    ),
)


class RefusedRequest(MlflowException, InputError):
    """MLflow's server tells its caller the reason only for an error of its own."""


class _Pyfunc:
    """Its caller may be a server, so it reads only what the environment allows."""

    def __init__(self, model: Model) -> None:
        paths = os.environ.get("GROUPCAP_ALLOW_PATHS", "").split(",")
        policy = ReadPolicy(allow_hosts=hosts_in_environment())
        policy.only_under = [each.strip() for each in paths if each.strip()]
        asked = SpeedOptions(speed=os.environ.get("GROUPCAP_SPEED") or None)
        store = store_for(model.encoder, asked.speed)
        self._model = LoadedModel(model, MemoryStore(store.encoder, policy))

    def predict(self, groups: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        try:
            rows = [self._describe(*group) for group in _within_limits(groups)]
        except InputError as error:
            raise RefusedRequest(str(error), BAD_REQUEST) from None
        return pd.DataFrame(rows, index=groups.index, columns=SIGNATURE.outputs.input_names())

    def _describe(self, targets: Any, references: Any, query: str | None) -> dict[str, Any]:
        said = self._model.describe(targets, references, query)
        failures = ["{image}: {reason}, {detail}".format(**each) for each in said.failures]
        return vars(said) | {"failures": failures}


def _within_limits(request: pd.DataFrame) -> list[tuple[Any, Any, str | None]]:
    """Each row's targets, references and query. A request is refused before any of its work."""
    _refuse_over(limits.REQUEST_ROWS, len(request), "rows")
    groups = [
        (
            _listed(row.get("targets")),
            _listed(row.get("references")),
            checked_query(row.get("query")),
        )
        for row in request.to_dict("records")
    ]
    sides = [side for group in groups for side in group[:2] if pd.api.types.is_list_like(side)]
    _refuse_over(limits.REQUEST_IMAGES, sum(map(len, sides)), "images")
    size = sum(len(each) for side in sides for each in side if isinstance(each, str | bytes))
    _refuse_over(limits.REQUEST_CHARACTERS, size, "characters of images")
    return groups


def _refuse_over(most: int, count: int, things: str) -> None:
    if count > most:
        raise InputError(f"a request is limited to {most:,} {things}, and this has {count:,}")


def _listed(cell: Any) -> Any:
    """A cell that is absent from only some rows arrives as NaN."""
    return [] if pd.api.types.is_scalar(cell) and pd.isna(cell) else cell


def save_pyfunc(model: Model, folder: Path) -> None:
    """Write the model as an MLflow model folder, at `folder/saved`."""
    model.write(f"{folder}/model")
    with warnings.catch_warnings():  # it asks for an input example, which would need real images
        warnings.filterwarnings("ignore", "(?s).*input example")
        mlflow.pyfunc.save_model(
            f"{folder}/saved",
            loader_module=_LOADER_MODULE,
            data_path=f"{folder}/model",
            signature=SIGNATURE,
            pip_requirements=[
                f"mlflow-skinny=={mlflow.__version__}",
                f"wheels/groupcap-{__version__}-py3-none-any.whl",
            ],
        )
    write_wheel(folder / "saved" / "wheels")


def load_pyfunc(path: str) -> _Pyfunc:
    """Load a saved model for MLflow, which calls this as `groupcap.registry._load_pyfunc`."""
    return _Pyfunc(Model.read(path, path))


# ---- groupcap itself as a wheel, which a registered model carries because no index has it.

_PACKAGE = Path(groupcap.__file__).parent
_NOT_NEEDED = {"__pycache__", "demo_albums"}
_WHEEL = "Wheel-Version: 1.0\nGenerator: groupcap\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def write_wheel(folder: Path) -> Path:
    """Of the code that is running, with the requirements that it was installed with."""
    version, contents = groupcap.__version__, {}
    for path in sorted(filter(Path.is_file, _PACKAGE.rglob("*"))):
        if _NOT_NEEDED.isdisjoint((name := path.relative_to(_PACKAGE.parent)).parts):
            contents[name.as_posix()] = path.read_bytes()
    about = f"groupcap-{version}.dist-info"
    fields = ["Metadata-Version: 2.4", "Name: groupcap", f"Version: {version}"]
    fields += ["License-Expression: MIT", "Requires-Python: >=3.11,<3.15"]
    fields += [f"Requires-Dist: {each}" for each in _requirements()]
    contents[f"{about}/METADATA"] = "".join(f"{field}\n" for field in fields).encode()
    contents[f"{about}/WHEEL"] = _WHEEL.encode()
    record = [f"{name},sha256={_digest(each)},{len(each)}\n" for name, each in contents.items()]
    contents[f"{about}/RECORD"] = "".join([*record, f"{about}/RECORD,,\n"]).encode()
    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(path := folder / f"groupcap-{version}-py3-none-any.whl", "w") as wheel:
        for member, content in contents.items():
            wheel.writestr(member, content, zipfile.ZIP_DEFLATED, compresslevel=1)
    return path


def _requirements() -> list[str]:
    """Without those of the extras."""
    listed = importlib.metadata.requires("groupcap") or []
    return [each for each in listed if not re.search(r"\bextra\s*==", each)]


def _digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
