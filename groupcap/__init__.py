"""Describe a group of images in contrast to related ones.

The names in `__all__` are the public Python API. Each is imported on first use, so that importing
the package, as the command and every worker do, costs next to nothing.
"""

import importlib.util
import sys
from types import ModuleType
from typing import TYPE_CHECKING

from groupcap.errors import GroupcapError, InputError, RunError
from groupcap.privacy import prepare_environment

if TYPE_CHECKING:
    from groupcap.commands.build import build
    from groupcap.commands.caption import caption
    from groupcap.commands.demo import demo
    from groupcap.commands.embed import embed
    from groupcap.commands.evaluate import evaluate
    from groupcap.commands.explain import explain
    from groupcap.commands.forget import forget
    from groupcap.commands.immich import immich
    from groupcap.commands.load import load
    from groupcap.commands.nightly import nightly
    from groupcap.commands.parse import parse
    from groupcap.commands.prefetch import prefetch
    from groupcap.commands.promote import promote
    from groupcap.commands.register import register
    from groupcap.commands.report import report
    from groupcap.commands.review import review
    from groupcap.commands.rollback import rollback
    from groupcap.commands.study import study
    from groupcap.commands.train import train

__version__ = "0.3.0"
__all__ = [
    "GroupcapError",
    "InputError",
    "RunError",
    "build",
    "caption",
    "demo",
    "embed",
    "evaluate",
    "explain",
    "forget",
    "immich",
    "load",
    "nightly",
    "parse",
    "prefetch",
    "promote",
    "register",
    "report",
    "review",
    "rollback",
    "study",
    "train",
]

_OF_THE_TRAIN_EXTRA = {
    "build": ["spacy"],
    "parse": ["spacy"],
    "study": ["matplotlib", "sklearn", "torch"],
    "train": ["sklearn", "tensorboardX", "torch"],
}

prepare_environment()


class _Package(ModuleType):
    def __setattr__(self, name: str, value: object) -> None:
        """Importing the subpackage `review` must not hide the command of that name."""
        if not (name in __all__ and isinstance(value, ModuleType)):
            super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Package


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'groupcap' has no attribute {name!r}")
    if not all(map(importlib.util.find_spec, _OF_THE_TRAIN_EXTRA.get(name, []))):

        def refuse(*arguments: object, **options: object) -> None:
            raise InputError(f"{name} needs groupcap's train extra: pip install 'groupcap[train]'")

        return refuse
    return getattr(importlib.import_module(f"groupcap.commands.{name}"), name)
