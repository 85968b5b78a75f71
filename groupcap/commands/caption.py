"""`caption`: the captioning job, with no previous night."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

from groupcap.albums.sampling import Sampling
from groupcap.commands.models import LEXICON, resolve_models, stores_for
from groupcap.inputs.frames import Frame
from groupcap.inputs.inputs import open_groups
from groupcap.inputs.options import ReadOptions
from groupcap.job.captioning import Options, run_captioning
from groupcap.photos.policy import MAX_FAILED, ReadPolicy
from groupcap.progress import Stopwatch
from groupcap.results.captions import CAPTION_FILES
from groupcap.results.published import Published
from groupcap.results.single_file import is_file_name
from groupcap.review.decisions import Decision
from groupcap.review.kept import read_kept
from groupcap.review.notebook import CaptionResult, with_photos
from groupcap.review.sheet import Sheet
from groupcap.review.upgrade import kept_before_decisions
from groupcap.runtime.resources import Resources
from groupcap.searches.refinements import Refining
from groupcap.storage import files
from groupcap.storage.files import Location
from groupcap.storage.staging import open_staging
from groupcap.storage.temporary import folder_until_exit
from groupcap.store.speeds import Speed
from groupcap.summaries import CaptionSummary


def caption(
    source: Location | Frame,
    *,
    out: Location | None = None,
    model: Location = LEXICON,
    fallback: Location | None = None,
    phrases: Location | None = None,
    barred: Location | bool | None = None,
    kind: str | None = None,
    one_owner: bool = False,
    events: bool = False,
    places: bool = True,
    keep: Location | None = None,
    exclude: Sequence[str] = (),
    follow_links: bool = False,
    max_targets: int = Sampling.targets,
    max_references: int = Sampling.references,
    min_sessions: int = Refining.min_sessions,
    narrow: bool = False,
    catalogue: Location | None = None,
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
    images: Location | None = None,
    speed: str | None = None,
    precision: str | None = None,
    store: Location | None = None,
    max_failed: float = MAX_FAILED,
    retry_failed: bool = False,
    allow_hosts: Sequence[str] = (),
    workers: int | None = None,
    gpus: int | None = None,
) -> CaptionResult:
    """Caption each album, search or group in `source`, and publish the table in `out`.

    That is a folder, or a file such as titles.csv. With none, the table lasts as long as this
    process. `source` may be a table of pandas, Arrow, Polars or Ray Data.
    """
    clock = Stopwatch()
    policy = ReadPolicy(max_failed, retry_failed, allow_hosts)
    resources = Resources(workers, gpus, precision)
    sampling = Sampling(max_targets, max_references, one_owner, events)
    refining = Refining(min_sessions, narrow, catalogue)
    kept = read_kept(keep, encoding)
    reading = ReadOptions.checked(images, columns, encoding, exclude, follow_links)
    found = open_groups(source, reading, kind, events)
    first, second = resolve_models(model, fallback, phrases, barred)
    feature_store, backup = stores_for(first, second, Speed(speed, precision), store)
    options = Options(first, backup, feature_store, policy, sampling, refining, resources, places)
    uri = files.destination(folder_until_exit() if out is None else out)

    def publish(folder: str, edits: Sequence[Decision] = ()) -> CaptionSummary:
        with open_staging(folder, CAPTION_FILES) as staging:
            given = [*kept_before_decisions([Published(folder)]), *kept, *edits]
            outcome = run_captioning(found, options, staging, clock, folder, given)
            summary = CaptionSummary(**outcome.figures, out=uri, seconds=clock.seconds())
            staging.add_json("_run.json", asdict(summary))
            staging.publish()
        return summary

    if is_file_name(uri):
        summary = (sheet := Sheet(uri)).update(publish)
        return with_photos(summary, policy, sheet.output.folder)
    return with_photos(publish(uri), policy, uri)
