"""Published captions or refinements, and their photos -> one HTML page beside them."""

from collections import Counter

from groupcap.commands import takes
from groupcap.options import ReportOptions
from groupcap.photos.failures import ImageError
from groupcap.photos.policy import ReadPolicy
from groupcap.progress import Stopwatch
from groupcap.review import decisions, page
from groupcap.review.contents import read_contents
from groupcap.review.outputs import Output
from groupcap.review.paths import Paths
from groupcap.review.refinements import Refinements
from groupcap.review.thumbnails import thumbnails
from groupcap.storage import files
from groupcap.summaries import ReportSummary


@takes(ReportOptions)
def report(options: ReportOptions) -> ReportSummary:
    """Write `_report.html` in the output of `caption`, or in the last date of `nightly`'s."""
    clock, policy = Stopwatch(), ReadPolicy.of(options)
    output = Output.find(files.absolute(options.folder))
    policy.for_output(output.published.folder)
    if output.kind == "clicks":
        items = Refinements(output, [*decisions.read_files(decisions.decision_files(output.root))])
        rulings = {id: items.ruling(id) for id in items.evidence.offers}
        open_first = sorted(items.evidence.offers.values(), key=lambda o: bool(rulings[o.id]))
        offers = open_first[: options.max_groups]
        photos = thumbnails(page.sides_of(a for o in offers for a in o.pictures.values()), policy)
        text = page.mailed_queries(output, items.evidence, offers, rulings, photos)
        noun, root, total, shown = "refinements", None, len(rulings), len(offers)
    else:
        overview, cards = read_contents(output, options.max_groups)
        photos = thumbnails(page.photos_wanted(cards), policy)
        used = (image["address"] for card in cards for image in card.targets + card.references)
        paths = Paths.of([*photos, *used])
        text = page.mailed(output, overview, cards, photos, paths)
        noun, root, total, shown = "groups", paths.root, overview.statuses.total(), len(cards)
    files.write(out := f"{output.published.folder}/_report.html", content := text.encode())
    reasons = Counter(each.reason.value for each in photos.values() if isinstance(each, ImageError))
    return ReportSummary(
        out=out,
        images=root,
        noun=noun,
        groups=total,
        shown=shown,
        failures=dict(reasons.most_common()),
        megabytes=round(len(content) / 1e6, 1),
        seconds=clock.seconds(),
    )
