"""Save pip from downloading, for a new environment, the packages that this one already has."""

import sys
from importlib.metadata import distribution
from os.path import normpath
from pathlib import Path

from packaging.requirements import Requirement


def lend(name, environment):
    """Link into it what a plain install of `name` requires, and no more: not `name` itself."""
    for package in {each.name: each for each in _required_by(name, "", set())}.values():
        for source in (Path(normpath(file.locate())) for file in package.files):
            target = environment / source.relative_to(sys.prefix)
            if source.suffix == ".pyc" or target.exists():
                continue
            target.parent.mkdir(parents=True, exist_ok=True)
            if target.parent == environment / "bin":  # a script names its Python
                script = source.read_bytes().replace(sys.prefix.encode(), bytes(environment))
                target.write_bytes(script)
                target.chmod(0o755)
            else:
                target.symlink_to(source)
    for cache in Path(sys.prefix).glob("lib/*/site-packages/**/__pycache__"):
        if (target := environment / cache.relative_to(sys.prefix)).parent.exists():
            target.symlink_to(cache)


def _required_by(name, extra, seen):
    for needed in map(Requirement, distribution(name).requires or []):
        if not needed.marker or needed.marker.evaluate({"extra": extra}):
            for part in {(needed.name, each) for each in ("", *needed.extras)} - seen:
                seen.add(part)
                yield distribution(needed.name)
                yield from _required_by(*part, seen)
