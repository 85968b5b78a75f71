"""A model in MLflow's `pyfunc` form, which `mlflow.pyfunc.load_model` and its servers can run."""

import os
import warnings
from pathlib import Path
from typing import Any

import mlflow
import mlflow.pyfunc
import pandas as pd
from mlflow.models import ModelSignature
from mlflow.types.schema import AnyType, Array, ColSpec, DataType, Schema

from groupcap import __version__
from groupcap.captioners.direct import LoadedModel
from groupcap.captioners.model import Model
from groupcap.photos.policy import ReadPolicy, hosts_in_environment
from groupcap.registry.wheel import write_wheel
from groupcap.store.memory import MemoryStore
from groupcap.store.speeds import Speed

# Every registered model names this module, and MLflow calls the `_load_pyfunc` that it finds there.
_LOADER_MODULE = "groupcap.registry"
# One of these is set in MLflow's own server, in MLServer, and in Databricks' model serving.
_SIGNS_OF_A_SERVER = ("__pyfunc_model_path__", "MLSERVER_MODEL_URI", "IS_IN_DB_MODEL_SERVING_ENV")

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


class _Pyfunc:
    """`predict` has no options, so its settings come from the environment."""

    def __init__(self, model: Model) -> None:
        paths = os.environ.get("GROUPCAP_ALLOW_PATHS", "").split(",")
        is_served = any(map(os.environ.get, _SIGNS_OF_A_SERVER)) or any(paths)
        policy = ReadPolicy(allow_hosts=hosts_in_environment())
        policy.only_under = [each.strip() for each in paths if each.strip()] if is_served else None
        store = Speed(os.environ.get("GROUPCAP_SPEED") or None).store(None, model.encoder)
        self._model = LoadedModel(model, MemoryStore(store.encoder, policy, always_fetches=True))

    def predict(self, groups: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        rows = list(map(self._describe, groups.to_dict("records")))
        return pd.DataFrame(rows, index=groups.index, columns=SIGNATURE.outputs.input_names())

    def _describe(self, group: dict[str, Any]) -> dict[str, Any]:
        targets, references = (_listed(group.get(name)) for name in ("targets", "references"))
        said = self._model.describe(targets, references, group.get("query"))
        failures = ["{image}: {reason}, {detail}".format(**each) for each in said.failures]
        return vars(said) | {"failures": failures}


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
