"""Download a model's files from the Hugging Face hub, and say so."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from tqdm import tqdm

from groupcap.errors import RunError
from groupcap.progress import Progress, log


def download(repository: str, filename: str) -> Path:
    """The hub is asked only if the file is not in its cache."""
    if isinstance(cached := try_to_load_from_cache(repository, filename), str):
        return Path(cached)
    log.info(f"fetching {repository}/{filename} from the Hugging Face hub, once for this machine")
    try:
        with ExitStack() as shown:
            return Path(hf_hub_download(repository, filename, tqdm_class=_bar_for(shown)))
    except Exception as error:  # the hub's client passes on its HTTP library's errors
        raise RunError(f"cannot download {repository}/{filename}: {error}") from error


def _bar_for(shown: ExitStack) -> type[tqdm]:
    """The hub's own bar is silent in a log file, and loud when groupcap is told to be quiet."""

    class Bar(tqdm):
        n: float  # bytes

        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(disable=True, total=options.get("total"))
            megabytes = -(-int(self.total or 0) // 10**6) or None
            self._progress = shown.enter_context(Progress("downloading", megabytes, "MB"))

        def update(self, n: float | None = 1) -> None:
            before, self.n = self.n, self.n + (n or 0)
            self._progress.advance(int(self.n // 10**6 - before // 10**6))

        def update_transfer(self, *arguments: Any, **options: Any) -> None:
            """With these two, the hub makes no second bar for the bytes on the wire."""

        set_transfer_postfix_str = update_transfer

    return Bar
