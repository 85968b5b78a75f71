"""Published titles -> a page on this machine, whose decisions are saved as they are made."""

import threading
import time
import webbrowser
from contextlib import suppress

from groupcap.commands import takes
from groupcap.options import ReviewOptions
from groupcap.photos.policy import ReadPolicy
from groupcap.progress import Stopwatch, log
from groupcap.review import decisions
from groupcap.review.server import serving
from groupcap.review.sitting import Sitting
from groupcap.storage import files
from groupcap.summaries import ReviewSummary


@takes(ReviewOptions)
def review(options: ReviewOptions) -> ReviewSummary:
    """Serve the output of `caption`, or the last date of `nightly`'s, until Ctrl-C."""
    clock, sitting = Stopwatch(), Sitting(files.absolute(options.folder), ReadPolicy.of(options))
    with serving(sitting, options.port) as address, suppress(KeyboardInterrupt):
        log.warning(f"The page is at {address}\nEach decision is saved at once. Ctrl-C ends.")
        if options.browser:  # some browsers return only when they are closed
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        while True:
            time.sleep(3600)
    groups, decided = sitting.items.counts()
    return ReviewSummary(
        decisions=f"{sitting.output.root}/{decisions.FOLDER}",
        noun="refinements" if sitting.output.kind == "clicks" else "albums",
        groups=groups,
        decided=decided,
        saved=sitting.saved,
        seconds=clock.seconds(),
    )
