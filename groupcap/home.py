"""Where groupcap keeps things on this machine when the user names no other place."""

import os
from pathlib import Path

import platformdirs


def data_dir() -> Path:
    """What is costly or impossible to make again: features, checkpoints, MLflow's database."""
    return _folder("GROUPCAP_HOME", platformdirs.user_data_path("groupcap"))


def cache_dir() -> Path:
    """What any node can make again by itself: converted encoders and the spaCy model."""
    return _folder("GROUPCAP_CACHE", platformdirs.user_cache_path("groupcap"))


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().absolute()
