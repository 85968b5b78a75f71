"""Switch off the telemetry of the libraries that groupcap uses.

groupcap contacts only the addresses that the user gave, and the model hub. Most libraries read
their switch when they are imported, so the package calls `prepare_environment` first of all.
"""

import os
import sys
from types import ModuleType

# A Ray that groupcap starts runs with another HOME. This variable gives its workers the user's.
REAL_HOME = "GROUPCAP_REAL_HOME"

_SWITCHES = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "LANCE_LOG": "error",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "4",  # half a minute, where its default waits for four
    "MLFLOW_MODEL_CATALOG_URI": "",
    "ORT_DISABLE_TELEMETRY": "1",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # or `uv run` uploads the current folder
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.2",  # no epoch can be shorter
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_py_gcs_connect_timeout_s": "10",  # for each attempt to reach a head
}


def prepare_environment() -> None:
    """Set each library's switch, unless the user has set it."""
    if REAL_HOME in os.environ:
        os.environ["HOME"] = os.environ.pop(REAL_HOME)
    for name, value in _SWITCHES.items():
        os.environ.setdefault(name, value)
    if not os.environ.get("RAY_ADDRESS"):  # then Ray will be a single node, bound to loopback
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")


def import_openvino() -> ModuleType:
    """Import OpenVINO's runtime without its converter, which reports every import to Intel.

    There is no environment switch for that, but the package carries on when the converter cannot
    be imported, and None in `sys.modules` makes it so.
    """
    converter = "openvino.tools.ovc"
    hidden = sys.modules.setdefault(converter, None) is None  # type: ignore[arg-type]
    try:
        import openvino
    finally:
        if hidden:
            del sys.modules[converter]
    return openvino
