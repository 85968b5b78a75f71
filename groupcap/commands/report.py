"""Published captions, and their photos -> one HTML page beside them."""

from collections import Counter

from groupcap.commands import takes
from groupcap.errors import InputError
from groupcap.options import ReportOptions
from groupcap.photos.failures import ImageError
from groupcap.photos.policy import ReadPolicy
from groupcap.progress import Stopwatch
from groupcap.results import nights
from groupcap.results.published import Published
from groupcap.results.single_file import is_file_name
from groupcap.review.contents import Paths, read_contents, read_queries
from groupcap.review.page import photos_wanted, render, thumbnails
from groupcap.review.sheet import Sheet
from groupcap.storage import files
from groupcap.summaries import ReportSummary


@takes(ReportOptions)
def report(options: ReportOptions) -> ReportSummary:
    """Write `_report.html` in the output of `caption`, or in the last date of `nightly`'s."""
    clock, policy = Stopwatch(), ReadPolicy.of(options)
    output = _find(files.absolute(options.folder))
    policy.for_output(output.folder)
    overview, cards = read_contents(output, options.max_groups)
    queries = read_queries(output, options.max_groups)
    photos = thumbnails(photos_wanted(cards, queries), policy)
    paths = Paths.of(photos)
    page = render(output, overview, cards, queries, photos, paths).encode()
    files.write(out := f"{output.folder}/_report.html", page)
    reasons = Counter(each.reason.value for each in photos.values() if isinstance(each, ImageError))
    return ReportSummary(
        out=out,
        images=paths.root,
        groups=overview.statuses.total(),
        shown=len(cards),
        failures=dict(reasons.most_common()),
        megabytes=round(len(page) / 1e6, 1),
        seconds=clock.seconds(),
    )


def _find(uri: str) -> Published:
    output = Sheet(uri).output if is_file_name(uri) else Published(uri)
    if not files.is_folder(output.folder):
        problem = "was not written by this release" if files.exists(uri) else "does not exist"
        raise InputError(f"{uri} {problem}; report takes what `caption --out` wrote")
    if found := output if output.is_whole() else nights.last_published(output.folder):
        return found
    raise InputError(f"{uri} is not the finished output of caption or nightly: it has no _SUCCESS")
