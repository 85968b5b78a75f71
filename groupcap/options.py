"""Every option, once: its name, type, default, check and meaning.

A command's options are one frozen record, which inherits those that it shares with others. `cli.py`
makes flags of the fields and `commands.takes` keywords, so this file imports nothing heavy.
"""

# ruff: noqa: RUF009 (`option` is `field`)

import datetime
import math
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, MISSING, Field, dataclass, field, fields
from typing import Any, NamedTuple, Self, get_args

from groupcap import limits
from groupcap.errors import InputError

Location = str | os.PathLike[str]

LEXICON = "lexicon"
EXACT, INT8, BALANCED, FASTEST = SPEEDS = ("exact", "int8", "balanced", "fastest")


class Check(NamedTuple):
    passes: Callable[[Any], bool]
    words: str  # that follow "must be"


def at_least(least: int) -> Check:
    return Check(lambda value: value >= least, f"{least} or more")


def between(least: int, most: int) -> Check:
    return Check(lambda value: least <= value <= most, f"from {least} to {most:,}")


def one_of(*names: str) -> Check:
    return Check(names.__contains__, f"{', '.join(names[:-1])} or {names[-1]}")


POSITIVE = Check(lambda value: 0 < value < math.inf, "above 0")


class About(NamedTuple):
    meaning: str
    placeholder: str | None = None  # for its value, in the usage
    check: Check | None = None
    flag: str | None = None  # unless that follows from its name
    repeats: bool = False  # the flag may be repeated; the keyword takes one or a list
    off: str | None = None  # the meaning of False, which `--no-NAME` gives
    required: bool = False  # on the command line, though it has a default in Python


def option(default: Any, *about: Any, **more: Any) -> Any:
    """With MISSING for a default, it must be given."""
    return field(default=default, metadata={"about": About(*about, **more)})


def declared(record: type["OptionSet"]) -> list[tuple[Field[Any], About]]:
    return [(each, each.metadata["about"]) for each in fields(record) if each.init]


def flag_of(each: Field[Any]) -> str:
    return each.metadata["about"].flag or f"--{each.name.replace('_', '-')}"


@dataclass(frozen=True)
class OptionSet:
    def __post_init__(self) -> None:
        for each, about in declared(type(self)):
            value = getattr(self, each.name)
            if about.repeats:
                values = [value] if isinstance(value, str | os.PathLike) else value
                object.__setattr__(self, each.name, tuple(values))
            if about.check is None or (value is None and type(None) in get_args(each.type)):
                continue
            with suppress(TypeError):
                if about.check.passes(value):
                    continue
            raise InputError(f"{flag_of(each)} must be {about.check.words}, not {value!r}")

    @classmethod
    def of(cls, whole: "OptionSet") -> Self:
        """This part of a command's options, without the rest: its `source` may be a large frame."""
        names = [each.name for each, _ in declared(cls)]
        return cls(**{name: getattr(whole, name) for name in names if hasattr(whole, name)})


# Options that commands share. `--help` lists each under its `heading`.


@dataclass(frozen=True, kw_only=True)
class WordingOptions(OptionSet):
    heading = "wording"
    phrases: Location | None = option(None, "add these to the lexicon, one a line", "FILE")
    barred: Location | bool | None = option(
        None, "more words never to say, one a line", "FILE", off="switch the barred words off"
    )


@dataclass(frozen=True, kw_only=True)
class ModelOptions(WordingOptions):
    model: Location = option(
        LEXICON, "lexicon, models:/NAME@ALIAS, models:/NAME/VERSION or a folder"
    )


@dataclass(frozen=True, kw_only=True)
class AlbumOptions(OptionSet):
    heading = "albums"
    one_owner: bool = option(False, "all albums are one person's: compare them all")
    events: bool = option(False, "cut each owner's photos into albums by time and place")
    places: bool = option(True, "say where they were", off="say nothing of where they were")
    language: str = option("en", "of titles: en, de, fr, es, pt, it, ja or zh", "CODE")
    keep: Location | None = option(
        None, "titles or verdicts, as the report's Download saves them", "FILE"
    )
    max_targets: int = option(12, "photos sampled from an album", "N", at_least(1))
    max_references: int = option(15, "photos of other albums to compare", "N", at_least(0))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.max_targets + self.max_references > limits.GROUP_IMAGES:
            raise InputError(f"a group is limited to {limits.GROUP_IMAGES:,} images")


@dataclass(frozen=True, kw_only=True)
class WriterOptions(OptionSet):
    heading = "writer"
    writer: str | None = option(
        None, "send photos to this OpenAI-compatible server, which words the titles", "URL"
    )
    writer_model: str | None = option(None, "its model, which must see images", "NAME")
    writer_albums: int | None = option(
        None, "send at most so many, the least sure first", "N", at_least(0)
    )
    writer_requests: int = option(4, "at once, from all workers", "N", between(1, 1024))

    def __post_init__(self) -> None:
        super().__post_init__()
        if bool(self.writer) != bool(self.writer_model):
            raise InputError("--writer URL and --writer-model NAME go together")


@dataclass(frozen=True, kw_only=True)
class Refining(OptionSet):
    heading = "click logs"
    min_sessions: int = option(3, "users, or else sessions, behind a refinement", "N", at_least(1))
    narrow: bool = option(False, "only refinements that contain the query")
    catalogue: Location | None = option(
        None, "products' ids, images, and attributes or titles", "TABLE"
    )
    window: int = option(1, "days of clicks to pool", "DAYS", between(1, 90))
    queries_only: bool = option(False, "only refinements, with no caption for each search")

    @property
    def is_only_for_clicks(self) -> bool:
        return bool(self.narrow or self.catalogue or self.window > 1 or self.queries_only)


@dataclass(frozen=True, kw_only=True)
class TextOptions(OptionSet):
    heading = "input"
    encoding: str | None = option(None, "of the input's text, such as cp1251", "NAME")


@dataclass(frozen=True, kw_only=True)
class TableOptions(TextOptions):
    heading = "input"
    images: Location | None = option(
        None, "where relative paths start (the table's folder)", "ROOT"
    )
    columns: Mapping[str, str] | None = option(
        None, "a column with an unusual name, as in image=photo_link", "OURS=YOURS", flag="--column"
    )


@dataclass(frozen=True, kw_only=True)
class InputOptions(TableOptions):
    heading = "input"
    exclude: Sequence[str] = option(
        (), "leave out files and folders such as 'Scans' or '*.png'", "PATTERN", repeats=True
    )
    follow_links: bool = option(False, "read linked folders too")


@dataclass(frozen=True, kw_only=True)
class HostOptions(OptionSet):
    heading = "photos"
    allow_hosts: Sequence[str] = option(
        (),
        "fetch from it even at a private address, and on more connections",
        "HOST",
        flag="--allow-host",
        repeats=True,
    )


@dataclass(frozen=True, kw_only=True)
class SpeedOptions(OptionSet):
    heading = "photos"
    speed: str | None = option(
        None,
        f"{one_of(*SPEEDS).words} (what the store began with; for a new store, balanced)",
        check=one_of(*SPEEDS),
    )


@dataclass(frozen=True, kw_only=True)
class StoreOptions(OptionSet):
    heading = "photos"
    store: Location | None = option(None, "the feature store ($GROUPCAP_HOME/features)", "URI")


@dataclass(frozen=True, kw_only=True)
class PhotoOptions(SpeedOptions, StoreOptions, HostOptions):
    heading = "photos"
    max_failed: float = option(
        0.5,
        "take a source for broken if over this share of its reads fail",
        "SHARE",
        Check(lambda share: 0 <= share <= 1, "a share from 0 to 1"),
    )
    retry_failed: bool = option(False, "try again images that were dead or broken")


@dataclass(frozen=True, kw_only=True)
class Resources(OptionSet):
    heading = "cluster"
    workers: int | None = option(None, "at most (one for each CPU)", "N", at_least(1))
    gpus: int | None = option(
        None, "ask for N GPUs; 0 for none (those already there)", "N", at_least(0)
    )
    gpu_decode: bool = option(False, "decode JPEGs on the GPUs too; never yet run on one")


@dataclass(frozen=True, kw_only=True)
class JobOptions(InputOptions, PhotoOptions, Resources):
    def __post_init__(self) -> None:
        super().__post_init__()
        if self.gpus and self.speed == INT8:
            raise InputError("--speed int8 is for CPUs; give another to embed on GPUs")


@dataclass(frozen=True, kw_only=True)
class CaptioningOptions(ModelOptions, AlbumOptions, WriterOptions, Refining, JobOptions):
    fallback: Location | None = option(
        None, "such as lexicon, for what a trained model doubts", "MODEL"
    )
    kind: str | None = option(
        None, "albums, groups or clicks (detected)", check=one_of("albums", "groups", "clicks")
    )


@dataclass(frozen=True, kw_only=True)
class DatasetOptions(PhotoOptions):
    heading = "photos"
    encoder: str = option("resnet50", "resnet50 or siglip")


@dataclass(frozen=True, kw_only=True)
class RecipeOptions(DatasetOptions, Resources):
    heading = "recipe"
    preset: str = option("default", "default or paper")
    epochs: int | None = option(None, "instead of the preset's", "N", POSITIVE)
    batch_size: int | None = option(None, "groups a step, in all", "N", POSITIVE)
    learning_rate: float | None = option(None, "at its peak", "RATE", POSITIVE)


# Each command's options. The docstring is what `--help` says of the command.


@dataclass(frozen=True)
class DemoOptions(OptionSet):
    """title a few sample albums"""


@dataclass(frozen=True)
class CaptionOptions(CaptioningOptions):
    """title albums, suggest queries, or caption any groups of images"""

    source: Any = option(
        MISSING,
        "a folder of albums or its S3 Inventory; a table of albums, clicks or groups",
        "INPUT",
    )
    _: KW_ONLY
    out: Location | None = option(
        None, "a folder; or one file, such as titles.csv", "DIR", required=True
    )
    window: int = field(default=1, init=False)  # no days precede it


@dataclass(frozen=True)
class NightlyOptions(CaptioningOptions):
    """caption what has changed, into a folder for the date"""

    source: Location = option(MISSING, "as for caption; {date} is the date", "INPUT")
    _: KW_ONLY
    out: Location = option(MISSING, "gets date=YYYY-MM-DD/", "PREFIX")
    date: str | datetime.date | None = option(None, "of the night (today, in UTC)", "YYYY-MM-DD")
    dry_run: bool = option(False, "only say what would be done")
    allow_shrink: bool = option(False, "publish even if over half of it is gone")


@dataclass(frozen=True)
class ReviewOptions(HostOptions):
    """review titles or refinements in a browser, saving each decision as it is made"""

    folder: Location = option(MISSING, "the output of caption or nightly", "OUT")
    _: KW_ONLY
    port: int = option(0, "on this machine (any free one)", "N", between(0, 65_535))
    browser: bool = option(True, "open the page", off="only print the page's address")


@dataclass(frozen=True)
class ImmichOptions(WordingOptions, WriterOptions, SpeedOptions, StoreOptions):
    """make and title albums in Immich, with the key in IMMICH_API_KEY"""

    url: str = option(MISSING, "of the server, such as http://localhost:2283", "URL")
    _: KW_ONLY
    apply: bool = option(False, "do it, and not only show it")
    min_photos: int = option(5, "for an event to get an album", "N", at_least(3))
    language: str = option("en", "of titles, as for caption", "CODE")
    places: bool = option(True, "say where they were", off="say nothing of where they were")
    out: Location | None = option(None, "for titles and decisions (in $GROUPCAP_HOME)", "DIR")


@dataclass(frozen=True)
class ReportOptions(HostOptions):
    """show captions beside their photos, in one HTML page"""

    folder: Location = option(MISSING, "the output of caption or nightly", "DIR")
    _: KW_ONLY
    max_groups: int = option(300, "to show", "N", between(1, limits.REPORT_GROUPS))


@dataclass(frozen=True)
class EmbedOptions(JobOptions):
    """put images' features into the store"""

    source: Location = option(MISSING, "a folder, or any table that names images", "INPUT")
    _: KW_ONLY
    encoder: str = option("siglip", "siglip, as caption reads, or resnet50, as train does")


@dataclass(frozen=True)
class ParseOptions(TextOptions):
    """turn captions on stdin, one a line, into scene graphs as JSON Lines"""


@dataclass(frozen=True)
class BuildOptions(TableOptions, DatasetOptions):
    """make a dataset for training, from captioned images, products or groups"""

    corpus: Location = option(
        MISSING,
        "captioned images (a table, a folder or shards), a catalogue, groups, or an output",
        "CORPUS",
    )
    _: KW_ONLY
    out: Location = option(MISSING, "where the dataset goes", "DATASET")
    split: str = option(
        "images",
        "images: no photo in two splits; captions: no test phrase in training",
        check=one_of("images", "captions"),
    )
    held_out: float = option(
        0.08,
        "for validation, and as much for test",
        "SHARE",
        Check(lambda share: 0 <= share < 0.5, "at least 0 and under 0.5"),
    )
    writer_titles: bool = option(False, "from an output, learn its writer's titles too")
    min_word_count: int = option(10, "drop words said of fewer images", "N")
    seed: int = option(0, "of the split and the drawn groups", "N", at_least(0))


@dataclass(frozen=True)
class TrainOptions(RecipeOptions):
    """train a captioner and register it in MLflow"""

    dataset: Location = option(MISSING, "the output of build", "DATASET")
    _: KW_ONLY
    register: str = option(MISSING, "the model's name", "NAME")
    workers: int | None = option(None, "data-parallel workers (1, or one a GPU)", "N", at_least(1))
    threads: int | None = option(None, "for each worker, at most (8)", "N", at_least(1))
    variant: str | None = option(None, "one of the paper's models, instead of the preset's")
    block: str | None = option(
        None, "norm, or literal for the paper's equations", check=one_of("norm", "literal")
    )
    seed: int | None = option(0, "of the weights and the drawn groups", "N", at_least(0))
    checkpoints: Location | None = option(None, "where they go (beside the features)", "URI")

    def __post_init__(self) -> None:
        super().__post_init__()
        if (gpus := self.gpus) and self.workers not in (None, gpus):
            raise InputError(f"each worker takes one GPU, so --gpus {gpus} needs --workers {gpus}")


@dataclass(frozen=True)
class StudyOptions(RecipeOptions):
    """repeat the paper's experiments on a dataset"""

    dataset: Location = option(MISSING, "the output of build", "DATASET")
    _: KW_ONLY
    out: Location = option(MISSING, "for the tables and plots", "DIR")
    seeds: int = option(3, "for the four main variants", "N", at_least(1))


@dataclass(frozen=True)
class EvaluateOptions(ModelOptions, TableOptions, PhotoOptions):
    """score a model on labelled groups"""

    groups: Location = option(MISSING, "a groups file with a caption column", "GROUPS")


@dataclass(frozen=True)
class RegisterOptions(WordingOptions):
    """put a lexicon in MLflow"""

    model: Location = option(MISSING, "lexicon, or any other model", "MODEL")
    name: str = option(MISSING, "the name to register it under", "NAME")


@dataclass(frozen=True)
class PromoteOptions(TableOptions, PhotoOptions):
    """make a version the champion if it scores no worse"""

    name: str = option(MISSING, "a registered model", "NAME")
    version: int = option(MISSING, "its number", "VERSION")
    _: KW_ONLY
    on: Location | None = option(None, "labelled groups; a first champion needs none", "GROUPS")
    metric: str = option("cider", "one of evaluate's, except meteor")
    tolerance: float = option(0.0, "how much worse it may score", check=at_least(0))
    force: bool = option(False, "promote it whatever it scores, and record that")


@dataclass(frozen=True)
class RollbackOptions(OptionSet):
    """swap the champion with the previous one"""

    name: str = option(MISSING, "a registered model", "NAME")


@dataclass(frozen=True)
class ForgetOptions(StoreOptions):
    """erase images from the store, and owners from an output, for good"""

    images: Any = option((), "paths or addresses", "IMAGE_OR_PREFIX", repeats=True)
    _: KW_ONLY
    owners: Sequence[str] = option((), "whose rows to erase", "NAME", flag="--owner", repeats=True)
    out: Location | None = option(None, "of caption or nightly, for --owner", "OUTPUT")


@dataclass(frozen=True, kw_only=True)
class PrefetchOptions(OptionSet):
    """download the encoders, so that jobs here need no internet"""

    model: Location | None = option(None, "only what this model needs (everything)")


@dataclass(frozen=True)
class LoadOptions(WordingOptions, SpeedOptions, HostOptions):
    """only in Python"""

    model: Location = option(LEXICON, "as for caption")


COMMANDS: dict[str, type[OptionSet]] = {
    "demo": DemoOptions,
    "caption": CaptionOptions,
    "nightly": NightlyOptions,
    "review": ReviewOptions,
    "report": ReportOptions,
    "immich": ImmichOptions,
    "embed": EmbedOptions,
    "parse": ParseOptions,
    "build": BuildOptions,
    "train": TrainOptions,
    "study": StudyOptions,
    "evaluate": EvaluateOptions,
    "register": RegisterOptions,
    "promote": PromoteOptions,
    "rollback": RollbackOptions,
    "forget": ForgetOptions,
    "prefetch": PrefetchOptions,
}
