"""Published captions, and their photos -> one HTML page beside them."""

from collections import Counter

from groupcap.commands import takes
from groupcap.options import ReportOptions
from groupcap.photos.failures import ImageError
from groupcap.photos.policy import ReadPolicy
from groupcap.progress import Stopwatch
from groupcap.review.contents import read_contents, read_queries
from groupcap.review.outputs import Output
from groupcap.review.page import mailed, photos_wanted
from groupcap.review.paths import Paths
from groupcap.review.thumbnails import thumbnails
from groupcap.storage import files
from groupcap.summaries import ReportSummary


@takes(ReportOptions)
def report(options: ReportOptions) -> ReportSummary:
    """Write `_report.html` in the output of `caption`, or in the last date of `nightly`'s."""
    clock, policy = Stopwatch(), ReadPolicy.of(options)
    output = Output.find(files.absolute(options.folder))
    policy.for_output(output.published.folder)
    overview, cards = read_contents(output, options.max_groups)
    queries = read_queries(output.published, options.max_groups)
    photos = thumbnails(photos_wanted(cards, queries), policy)
    used = (image["address"] for card in cards for image in card.targets + card.references)
    paths = Paths.of([*photos, *used])
    page = mailed(output, overview, cards, queries, photos, paths).encode()
    files.write(out := f"{output.published.folder}/_report.html", page)
    reasons = Counter(each.reason.value for each in photos.values() if isinstance(each, ImageError))
    return ReportSummary(
        out=out,
        images=paths.root,
        noun="groups",
        groups=overview.statuses.total(),
        shown=len(cards),
        failures=dict(reasons.most_common()),
        megabytes=round(len(page) / 1e6, 1),
        seconds=clock.seconds(),
    )
