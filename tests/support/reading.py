"""An input as the job's first stages read it, in this process."""

from collections import Counter

from groupcap.inputs.inputs import open_groups, open_images
from groupcap.inputs.options import ReadOptions
from groupcap.job.grouping import load_groups
from groupcap.job.job import open_small_job
from groupcap.job.reading import read_log, read_mentions
from groupcap.options import AlbumOptions
from groupcap.photos.address import ImageRef
from groupcap.searches.showings import showings_in


class GroupsIn(list):
    def __init__(
        self, source, images=None, columns=None, encoding=None, exclude=(), follow=False, **sampling
    ):
        options = ReadOptions.checked(images, columns, encoding, exclude, follow)
        found = open_groups(source, options, events=sampling.get("events", False))
        groups, self.skipped, self.layout = load_groups(found, AlbumOptions(**sampling))
        self.kind = found.kind
        super().__init__(groups)


def searches_in(source):
    """Each search's user, and its results as (name, clicked, position)."""
    with open_small_job() as job:
        rows = read_log(job, open_groups(source, ReadOptions())).table.read()
    asked, showings, shown = (table.to_pylist() for table in showings_in(rows, Counter()))
    results = [[] for _ in asked]
    for search, result, *others in map(dict.values, showings):
        results[search].append((shown[result]["name"], *others))
    return {each["group_id"]: (each["user"], sorted(results[each["search"]])) for each in asked}


def images_in(source, images=None):
    with open_small_job() as job:
        found = open_images(source, ReadOptions.checked(images, None, None))
        rows = read_mentions(job, found).read().sort_by("mention").drop_columns("mention")
    return [ImageRef(**row) for row in rows.to_pylist()]
