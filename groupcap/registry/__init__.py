"""Runs and models in MLflow. This is the only package that imports it.

Every registered model names `groupcap.registry` as its loader, and MLflow calls `_load_pyfunc` here
to load one. Neither name may change.
"""

from groupcap.registry.models import champion_of, check_name, crown, fetch_model, previous_of
from groupcap.registry.pyfunc import load_pyfunc as _load_pyfunc
from groupcap.registry.runs import JobRun, ResumableRun, logged

__all__ = [
    "JobRun",
    "ResumableRun",
    "_load_pyfunc",
    "champion_of",
    "check_name",
    "crown",
    "fetch_model",
    "logged",
    "previous_of",
]
