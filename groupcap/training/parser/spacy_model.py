"""Find spaCy's small English model, which is not on PyPI, and fetch it when it is missing."""

from __future__ import annotations

import importlib.util
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from groupcap import home
from groupcap.errors import RunError

if TYPE_CHECKING:
    from spacy.language import Language

MODEL = "en_core_web_sm"
_TIMEOUT_SECONDS = 600


def load() -> Language:
    """The pipeline without its named-entity recogniser, fetched first if need be."""
    model = ensure()
    import spacy

    return spacy.load(model, exclude=["ner"])


def ensure() -> Path | str:
    """The name of the installed package, or else the model's folder in the cache."""
    if _is_installed():
        return MODEL
    if _cached().is_dir():
        return _cached()
    folder = _cached().parent
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "fetch.lock"):
            if not _cached().is_dir():  # another process may have fetched it while we waited
                with tempfile.TemporaryDirectory(dir=folder, prefix="fetch-") as staging:
                    _fetch(Path(staging) / "model").rename(_cached())
    except (OSError, subprocess.SubprocessError) as error:
        raise RunError(
            f"could not fetch spaCy's English model ({_reason(error)}). "
            f"Install it with: {sys.executable} -m spacy download {MODEL}"
        ) from error
    return _cached()


def _is_installed() -> bool:
    return importlib.util.find_spec(MODEL) is not None


def _cached() -> Path:
    return home.cache_dir() / "spacy" / MODEL


def _fetch(prefix: Path) -> Path:
    """Unpack the model's package under `prefix`, and return the folder that spaCy loads."""
    subprocess.run(
        _fetch_command(prefix),
        check=True,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=_TIMEOUT_SECONDS,
    )
    for config in prefix.rglob(f"{MODEL}-*/config.cfg"):
        return config.parent
    raise FileNotFoundError("the download holds no model")


def _fetch_command(prefix: Path) -> list[str]:
    if micromamba := shutil.which("micromamba"):
        create = [micromamba, "create", "-y", "-q", "--no-deps", "-p", str(prefix)]
        return [*create, "-c", "conda-forge", f"spacy-model-{MODEL}"]
    # spaCy hands the options that it does not know to pip.
    return [sys.executable, "-m", "spacy", "download", MODEL, "--no-deps", "--target", str(prefix)]


def _reason(error: Exception) -> str:
    if isinstance(error, subprocess.CalledProcessError):
        output = (error.stderr or error.stdout or "").strip()
        return output.splitlines()[-1] if output else f"exit status {error.returncode}"
    return str(error)
