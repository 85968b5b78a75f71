"""`caption`: the captioning job, with no previous night."""

from collections.abc import Sequence
from dataclasses import asdict

from groupcap.commands import takes
from groupcap.commands.models import job_options
from groupcap.errors import InputError
from groupcap.inputs.inputs import open_groups
from groupcap.inputs.options import ReadOptions
from groupcap.job.captioning import run_captioning
from groupcap.options import CaptionOptions
from groupcap.progress import Stopwatch
from groupcap.results.published import CAPTION_FILES, Published
from groupcap.results.single_file import is_file_name
from groupcap.review.decisions import Decision, read_kept
from groupcap.review.notebook import CaptionResult, with_photos
from groupcap.review.sheet import Sheet
from groupcap.review.upgrade import kept_before_decisions
from groupcap.storage import files
from groupcap.storage.staging import open_staging
from groupcap.storage.temporary import folder_until_exit
from groupcap.summaries import CaptionSummary


@takes(CaptionOptions)
def caption(options: CaptionOptions) -> CaptionResult:
    """Caption each album, search or group in `source`, and publish the table in `out`.

    That is a folder, or a file such as titles.csv. With none, the table lasts as long as this
    process. `source` may be a table of pandas, Arrow, Polars or Ray Data.
    """
    clock = Stopwatch()
    kept = read_kept(options.keep, options.encoding)
    found = open_groups(options.source, ReadOptions.of(options), options.kind, options.events)
    job = job_options(options)
    uri = files.destination(folder_until_exit() if options.out is None else options.out)
    job.policy.for_output(uri)
    if options.queries_only and is_file_name(uri):
        raise InputError(f"--out {uri}: --queries-only writes _queries/, so give a folder")

    def publish(folder: str, edits: Sequence[Decision] = ()) -> CaptionSummary:
        with open_staging(folder, CAPTION_FILES) as staging:
            given = [*kept_before_decisions([Published(folder)], job.store), *kept, *edits]
            outcome = run_captioning(found, job, staging, clock, folder, given)
            summary = CaptionSummary(**outcome.figures, out=uri, seconds=clock.seconds())
            staging.add_json("_run.json", asdict(summary))
            staging.publish()
        return summary

    if is_file_name(uri):
        summary = (sheet := Sheet(uri)).update(publish)
        return with_photos(summary, job.policy, sheet.output.folder)
    return with_photos(publish(uri), job.policy, uri)
