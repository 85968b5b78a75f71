"""Say what a corpus or a dataset lacks, in numbers that the user can act on."""

from groupcap.progress import counted
from groupcap.storage.scratch import Scratch
from groupcap.training.dataset.folder import Dataset
from groupcap.training.dataset.pools import REFERENCES, TARGETS

_ENOUGH_TO_TRAIN, _ENOUGH_TO_SCORE = 100, 30  # groups

_WITHOUT = {
    "validation": "the last epoch is kept, and the model's confidence will be too high",
    "test": "the model gets no test score",
}


def why_no_group(scratch: Scratch, min_word_count: int) -> str:
    """From the scratch table `parsed`: how far its commonest phrase is from making a group."""
    query = """
        WITH commonest AS (
            SELECT text, subject, count(DISTINCT image) AS targets
            FROM (SELECT image, unnest(phrases, max_depth := 2) FROM parsed)
            GROUP BY ALL ORDER BY targets DESC, text LIMIT 1)
        SELECT text, subject, targets, count(DISTINCT image) - targets AS others
        FROM commonest JOIN parsed ON list_contains(objects, subject)
        GROUP BY text, subject, targets"""
    need = (
        f"a group needs a phrase said of {TARGETS} training images, and {REFERENCES} more with the "
        f"same subject; and each of its words must be said of {min_word_count} (--min-word-count)."
    )
    if not (best := next(scratch.rows(query), None)):
        return f"{need} No caption has a phrase such as 'red shirt' or 'dog in snow'"
    return (
        f"{need} The commonest phrase, {best['text']!r}, is said of "
        f"{counted(best['targets'], 'images')}, and {best['others']:,} more show "
        f"{best['subject']!r}. Add images, or lower --held-out or --min-word-count"
    )


def lacking(dataset: Dataset) -> list[str]:
    """What will make a model of it, or its scores, doubtful."""
    counts, found = {split: len(each) for split, each in dataset.examples.items()}, []
    if counts["train"] < _ENOUGH_TO_TRAIN:
        phrases = len({pool.phrase for pool in dataset.pools["train"]})
        found.append(
            f"training has only {counted(counts['train'], 'groups')} of "
            f"{counted(phrases, 'phrases')}, and a model can say no other words; "
            f"{_ENOUGH_TO_TRAIN} groups are a start"
        )
    for split, outcome in _WITHOUT.items():
        if not counts[split]:
            found.append(
                f"the {split} split has no group, so {outcome}; add to the input, or build with "
                "--split captions, which lets the splits share photos"
            )
        elif counts[split] < _ENOUGH_TO_SCORE:
            found.append(
                f"the {split} split has only {counted(counts[split], 'groups')}, so its scores "
                f"are rough; it takes {_ENOUGH_TO_SCORE} or more to tell models apart"
            )
    return found
