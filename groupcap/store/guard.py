"""Tell a broken source, which stops a job, from bad images, which do not.

When most recent reads from a source fail, images that are known to be good are tried. The source is
broken if they fail too, or if there are none. A source is a bucket, a web host or the local disk.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping

import pyarrow as pa

from groupcap.encoders.encoder import Encoder
from groupcap.errors import RunError
from groupcap.photos.address import is_web, sources_of
from groupcap.photos.failures import ImageError, Reason
from groupcap.photos.policy import ReadPolicy
from groupcap.store.extract import read_photos
from groupcap.store.lookup import KNOWN_GOOD

# Failures with no good image that show a broken source: at a job's end, and before it.
_ENOUGH, _ENOUGH_TO_STOP_EARLY = 20, 200
_MAIN_HOST = 0.1  # of a job's images. Smaller hosts come and go, and count together as one source.
_SMALL_HOSTS = "the web"

_ANSWERS = {Reason.OPTED_OUT, Reason.ARCHIVED}  # the source works, and declines this image
_ADVICE = "Check the addresses, --images and the credentials, or go on with --max-failed 1."


class SourceGuard:
    """Watches what becomes of the images that a run reads."""

    def __init__(
        self,
        encoder: Encoder,
        policy: ReadPolicy,
        images: Counter[str],
        stored: Mapping[str, list[str]],
    ) -> None:
        """By source, `images` counts the job's images, and `stored` names a few with features."""
        self._side, self._policy = encoder.side, policy
        least = _MAIN_HOST * images.total()
        self._main = {source for source, n in images.items() if n >= least or not is_web(source)}
        self._good: dict[str, list[str]] = defaultdict(list)
        self._tried, self._failed = Counter[str](), Counter[str]()  # since a source was last sound
        self._example: dict[str, str] = {}
        for source, addresses in stored.items():
            for address in addresses:
                self._note_good(source, address)

    def note(self, rows: pa.Table) -> None:
        """Take the store's columns and `address`."""
        columns = rows.select(["address", "image", "reason", "detail"]).to_pydict().values()
        for source, address, image, reason, detail in zip(
            sources_of(rows["image"]).to_pylist(), *columns, strict=True
        ):
            source = source if source in self._main else _SMALL_HOSTS
            self._tried[source] += 1
            if reason is None:
                self._note_good(source, address)
            elif reason not in _ANSWERS:
                self._failed[source] += 1
                self._example.setdefault(source, f"{reason}, as in {image}: {detail}")

    def check(self, is_last: bool) -> bool:
        """Raise RunError if a source is broken. Say whether the failures so far may be stored."""
        for source, tried in list(self._tried.items()):
            if (failed := self._failed[source]) > self._policy.max_failed * tried:
                if self._good[source]:
                    self._try_good(source)
                elif failed >= (_ENOUGH if is_last else _ENOUGH_TO_STOP_EARLY):
                    raise RunError(
                        f"{failed:,} of the first {tried:,} images from {_named(source)} could not "
                        f"be read, so the source looks broken: {self._example[source]}. {_ADVICE}"
                    )
                else:
                    continue  # it is too soon to say
            del self._tried[source], self._failed[source]
        return is_last or not self._tried

    def _note_good(self, source: str, address: str) -> None:
        """Any image of the job vouches for the small hosts, each of which may be gone for good."""
        for each in {source, _SMALL_HOSTS}:
            if len(self._good[each]) < KNOWN_GOOD:
                self._good[each].append(address)

    def _try_good(self, source: str) -> None:
        errors = []
        for _, outcome in read_photos(self._good[source], self._side, self._policy):
            if not isinstance(outcome, ImageError) or outcome.reason in _ANSWERS:
                return
            errors.append(outcome)
        raise RunError(
            f"{_named(source)} no longer gives images that it gave before, so the source looks "
            f"broken: {len(errors)} of {len(errors)} failed, as {errors[0].reason}: "
            f"{errors[0].detail}. {_ADVICE}"
        )


def _named(source: str) -> str:
    return "the disk" if source == "/" else source
