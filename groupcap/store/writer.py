"""Commit the rows of newly read images to the store, unless their source is broken."""

import time
from collections import Counter, defaultdict
from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from groupcap.encoders.encoder import Encoder
from groupcap.errors import RunError
from groupcap.photos.address import is_web, sources_of
from groupcap.photos.failures import ImageError, Reason
from groupcap.photos.policy import ReadPolicy
from groupcap.store.extract import read_photos, with_known_features
from groupcap.store.lookup import KNOWN_GOOD
from groupcap.store.table import NOT_ENCODED, FeatureStore, with_id_marks

# ---- Tell a broken source, which stops a job, from bad images, which do not.
#
# When most recent reads from a source fail, images that are known to be good are tried. The source
# is broken if they fail too, or if there are none. A source is a bucket, a web host or the local
# disk.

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


# ---- Commit the rows of newly read images to the store, every few seconds.

COMMIT_SECONDS = 5.0
_COMMIT_BYTES = 128 * 2**20
_COMMITS_A_COMPACTION = 500
_MOST_COPIES_WAITING = 8192
_FAILURES_A_CHECK = 200  # at most, so that a source that fails quickly is judged as quickly


class StoreWriter:
    """Features are always kept. Failures are kept only while the source looks sound.

    Otherwise a mistyped folder would be remembered as so many dead images, and the next run, with
    nothing left to attempt, would succeed.
    """

    def __init__(self, store: FeatureStore, guard: SourceGuard) -> None:
        self.copies = 0  # files that were given the feature of another with the same bytes
        self._store, self._guard = store, guard
        self._waiting: list[pa.Table] = []  # copies of files that this job is encoding
        self._features: list[pa.Table] = []
        self._failures: list[pa.Table] = []
        # The first commit comes sooner, so that a store that cannot be written shows at once.
        self._committed_at = time.monotonic() - 0.8 * COMMIT_SECONDS
        self._commits = self._unchecked_failures = 0

    def add(self, rows: pa.Table) -> None:
        """Take the store's columns, `address`, `image_id` and `was_encoded`."""
        self._guard.note(rows)
        failed, rows = rows["reason"].is_valid(), with_id_marks(rows)
        read = rows.filter(pc.invert(failed))
        self._features.append(done := read.filter(read["feature"].is_valid()))
        self.copies += done["was_encoded"].to_pylist().count(False)
        if len(rest := read.filter(read["feature"].is_null())):
            self._waiting.append(rest)
        self._failures.append(rows.filter(failed))
        self._unchecked_failures += len(self._failures[-1])
        self._commit_if_due()

    def add_copies(self, rows: pa.Table) -> None:
        """Take the store's columns, for features that it has already."""
        self._features.append(rows)
        self._commit_if_due()

    def _commit_if_due(self) -> None:
        if (
            time.monotonic() - self._committed_at >= COMMIT_SECONDS
            or sum(table.nbytes for table in self._features) >= _COMMIT_BYTES
            or self._unchecked_failures >= _FAILURES_A_CHECK
        ):
            self.commit(is_last=False)

    def commit(self, is_last: bool) -> None:
        """Raises RunError if the source is broken."""
        tables, self._features, self._unchecked_failures = self._features, [], 0
        try:
            if self._guard.check(is_last):
                tables, self._failures = tables + self._failures, []
        finally:
            self._append(tables)
        if self._waiting and (is_last or sum(map(len, self._waiting)) >= _MOST_COPIES_WAITING):
            self._append_waiting(is_last)
        self._committed_at = time.monotonic()

    def _append_waiting(self, is_last: bool) -> None:
        """At the end, a copy whose original never came is left for the next round to encode."""
        rows = with_known_features(pa.concat_tables(self._waiting), self._store.snapshot())
        done, rest = (rows.filter(each(rows["feature"])) for each in (pc.is_valid, pc.is_null))
        self._append([done, _facts_only(rest)] if is_last else [done])
        self._waiting = [] if is_last else [rest.select(self._waiting[0].column_names)]
        self.copies += len(done)

    def _append(self, tables: list[pa.Table]) -> None:
        if any(len(table) for table in tables):
            self._store.append(pa.concat_tables(tables).combine_chunks())
            self._commits += 1
            if self._commits % _COMMITS_A_COMPACTION == 0:
                self._store.compact()


def _facts_only(rows: pa.Table) -> pa.Table:
    reasons = pa.repeat(NOT_ENCODED, len(rows))
    return rows.set_column(rows.column_names.index("reason"), "reason", reasons)
