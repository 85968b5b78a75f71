"""The command line: arguments in, a summary and an exit code out.

Each command calls the function of the same name. An option that is not given is not passed, so
the functions hold the defaults.
"""

import argparse
import atexit
import dataclasses
import gc
import io
import json
import logging
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Sequence
from typing import Any

import groupcap
from groupcap.errors import GroupcapError, InputError, RunError
from groupcap.progress import log, tracked

_STORE_HELP = "the feature store ($GROUPCAP_HOME/features)"
_MODEL_HELP = "lexicon (the default), models:/NAME@ALIAS, models:/NAME/VERSION or a folder"


def main(argv: Sequence[str] | None = None) -> int:
    arguments = vars(_parser().parse_args(argv))
    verbose = arguments.pop("verbose", False)
    if isinstance(sys.stdout, io.TextIOWrapper):  # an ASCII terminal must not fail a finished job
        sys.stdout.reconfigure(errors="backslashreplace")
    log.handlers = [logging.StreamHandler()]
    log.propagate = False
    log.setLevel(logging.DEBUG if verbose else logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a scheduler's Ctrl-C
    atexit.register(gc.freeze)  # or leaving spends half a second on garbage
    try:
        return _run(arguments.pop("command"), arguments.pop("json", False), arguments)
    except GroupcapError as error:
        log.error(f"groupcap: {error}", exc_info=verbose)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        log.error("groupcap: interrupted; run the same command again to carry on")
        return 130
    except BrokenPipeError as error:
        log.error(f"groupcap: {error.strerror}; run the same command again", exc_info=verbose)
        return 1


def _run(command: str, as_json: bool, arguments: dict[str, Any]) -> int:
    if command == "parse":
        return _parse(**arguments)
    summary = getattr(groupcap, command)(**arguments)
    _printed(json.dumps(dataclasses.asdict(summary)) if as_json else str(summary))
    return 0  # the work is done, whether or not anyone reads of it


def _parse(encoding: str | None = None) -> int:
    from groupcap.inputs import text

    text.check_encoding(encoding)
    with tempfile.TemporaryFile() as copy:  # a pipe cannot be searched for its encoding
        shutil.copyfileobj(sys.stdin.buffer, copy)
        copy.seek(0)
        lines = text.whole_lines(text.pieces(copy, "standard input", encoding), "standard input")
        captions = groupcap.parse(line.strip() for line in lines)
        for parsed in captions if sys.stdout.isatty() else tracked(captions, "parsing", "captions"):
            if not _printed(json.dumps(dataclasses.asdict(parsed))):
                return 128 + signal.SIGPIPE  # as any filter does whose output was cut short
    return 0


def _printed(line: str) -> bool:
    """False if the reader, such as `head`, has gone."""
    try:
        print(line, flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return False
        raise RunError(f"cannot write to standard output: {error.strerror}") from error
    return True


class _NamePair(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, value: Any, option: str | None = None) -> None:
        ours, _, theirs = value.partition("=")
        if not theirs:
            raise argparse.ArgumentError(self, f"expected OURS=YOURS, not {value!r}")
        setattr(namespace, self.dest, getattr(namespace, self.dest, {}) | {ours: theirs})


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="groupcap",
        description="Describe a group of images in contrast to related ones. "
        "Paths may be local or s3://; images may also be http(s)://.",
    )
    parser.add_argument("--version", action="version", version=groupcap.__version__)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(
            name,
            help=purpose,
            description=f"{purpose[0].upper()}{purpose[1:]}.",
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,  # or a new option could break a script's abbreviation
        )

    command("demo", "title a few sample albums")

    caption = command("caption", "title albums, suggest queries, or caption any groups of images")
    caption.add_argument(
        "source",
        metavar="INPUT",
        help="a folder of albums or its S3 Inventory; a table of albums, clicks or groups",
    )
    caption.add_argument(
        "--out", metavar="DIR", required=True, help="a folder; or one file, such as titles.csv"
    )

    nightly = command("nightly", "caption what has changed, into a folder for the date")
    nightly.add_argument("source", metavar="INPUT", help="as for caption; {date} is the date")
    nightly.add_argument("--out", metavar="PREFIX", required=True, help="gets date=YYYY-MM-DD/")
    nightly.add_argument("--date", metavar="YYYY-MM-DD", help="default: today, in UTC")
    nightly.add_argument("--window", type=int, metavar="DAYS", help="of clicks to pool (1)")
    nightly.add_argument("--dry-run", action="store_true", help="only say what would be done")
    nightly.add_argument(
        "--allow-shrink", action="store_true", help="publish even if over half of it is gone"
    )

    report = command("report", "show captions beside their photos, in one HTML page")
    report.add_argument("folder", metavar="DIR", help="the output of caption or nightly")
    report.add_argument("--max-groups", type=int, metavar="N", help="to show, up to 2,000 (300)")
    _add_allow_host(report)

    embed = command("embed", "put images' features into the store")
    embed.add_argument("source", metavar="INPUT", help="a folder, or any table that names images")

    parse = command("parse", "turn captions on stdin, one a line, into scene graphs as JSON Lines")

    build = command(
        "build", "make a dataset for training, from captioned images, products or groups"
    )
    build.add_argument(
        "corpus",
        metavar="CORPUS",
        help="captioned images (a table, a folder or shards), a catalogue, or labelled groups",
    )
    build.add_argument("--out", metavar="DATASET", required=True, help="where the dataset goes")
    build.add_argument(
        "--split",
        choices=["images", "captions"],
        help="images (default): no photo in two splits; captions: no test phrase in training",
    )
    build.add_argument(
        "--held-out",
        type=float,
        metavar="SHARE",
        help="for validation, and as much for test (0.08)",
    )
    build.add_argument(
        "--min-word-count", type=int, metavar="N", help="drop words said of fewer images (10)"
    )
    build.add_argument("--seed", type=int, help="of the split and the drawn groups (0)")

    train = command("train", "train a captioner and register it in MLflow")
    train.add_argument("dataset", metavar="DATASET", help="the output of build")
    train.add_argument("--register", metavar="NAME", required=True, help="the model's name")
    train.add_argument("--workers", type=int, metavar="N", help="data-parallel workers (1)")
    train.add_argument(
        "--gpus",
        type=int,
        metavar="N",
        help="wait for N GPUs, with a worker on each; 0 for none (those already there)",
    )
    train.add_argument("--threads", type=int, metavar="N", help="for each worker, at most (8)")
    train.add_argument("--variant", metavar="V", help="one of the paper's models (sa+contrast)")
    train.add_argument(
        "--block", choices=["norm", "literal"], help="with layer norm, or the paper's equations"
    )
    train.add_argument("--seed", type=int, help="of the weights and the drawn groups (0)")
    train.add_argument("--checkpoints", metavar="URI", help="default: beside the features")

    study = command("study", "repeat the paper's experiments on a dataset")
    study.add_argument("dataset", metavar="DATASET", help="the output of build")
    study.add_argument("--out", metavar="DIR", required=True, help="for the tables and plots")
    study.add_argument("--seeds", type=int, metavar="N", help="for the four main variants (3)")
    study.add_argument("--workers", type=int, metavar="N", help="trainings at once (one a CPU)")
    study.add_argument(
        "--gpus",
        type=int,
        metavar="N",
        help="ask for N GPUs, with a training on each; 0 for none (those already there)",
    )

    evaluate = command("evaluate", "score a model on labelled groups")
    evaluate.add_argument("groups", metavar="GROUPS", help="a groups file with a caption column")

    register = command("register", "put a lexicon in MLflow")
    register.add_argument("model", metavar="MODEL", help="lexicon, or any other model")
    register.add_argument("name", metavar="NAME", help="the name to register it under")

    promote = command("promote", "make a version the champion if it scores no worse")
    promote.add_argument("name", metavar="NAME", help="a registered model")
    promote.add_argument("version", metavar="VERSION", type=int)
    promote.add_argument(
        "--on", metavar="GROUPS", help="labelled groups; a first champion needs none"
    )
    promote.add_argument("--metric", help="one of evaluate's, except meteor (cider)")
    promote.add_argument("--tolerance", type=float, help="how much worse it may score (0)")

    promote.add_argument(
        "--force", action="store_true", help="promote it whatever it scores, and record that"
    )

    rollback = command("rollback", "swap the champion with the previous one")
    rollback.add_argument("name", metavar="NAME", help="a registered model")

    forget = command("forget", "erase images from the store, and owners from an output, for good")
    forget.add_argument("images", metavar="IMAGE_OR_PREFIX", nargs="*")
    forget.add_argument(
        "--owner", dest="owners", action="append", metavar="NAME", help="may be repeated"
    )
    forget.add_argument("--out", metavar="OUTPUT", help="of caption or nightly, for --owner")
    forget.add_argument("--store", metavar="URI", help=_STORE_HELP)

    prefetch = command("prefetch", "download the encoders, so that jobs here need no internet")
    prefetch.add_argument("--model", help="only what this model needs (default: everything)")

    for each in (caption, nightly):
        _add_input_options(each)
        each.add_argument(
            "--fallback", metavar="MODEL", help="such as lexicon, for what a trained model doubts"
        )
    for each in (caption, nightly, evaluate):
        each.add_argument("--model", help=_MODEL_HELP)
    for each in (caption, nightly, evaluate, register):
        _add_wording_options(each)
    for each in (train, study):
        _add_recipe_options(each)
    for each in (embed, build, train, study):
        each.add_argument("--encoder", help="resnet50 (default) or siglip")
    for each in (caption, nightly, embed, build, evaluate, promote):
        each.add_argument(
            "--images", metavar="ROOT", help="where relative paths start (the table's folder)"
        )
        each.add_argument(
            "--column",
            dest="columns",
            action=_NamePair,
            metavar="OURS=YOURS",
            help="a column with an unusual name, as in image=photo_link; may be repeated",
        )
    for each in (caption, nightly, embed, build, evaluate, promote, parse):
        each.add_argument("--encoding", metavar="NAME", help="of the input's text, such as cp1251")
    for each in (caption, nightly, embed, build, train, study, evaluate, promote):
        _add_embedding_options(each)
    for each in (caption, nightly, embed):
        _add_folder_options(each)
        _add_cluster_options(each)
    for name, each in commands.choices.items():
        if name != "parse":
            each.add_argument("--json", action="store_true", help="print the summary as JSON")
        each.add_argument("--verbose", action="store_true", help="show Ray's logs and tracebacks")
    return parser


def _add_input_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--kind", choices=["albums", "groups", "clicks"], help="of input (detected by default)"
    )
    options = parser.add_argument_group("albums and click logs")
    options.add_argument(
        "--one-owner", action="store_true", help="all albums are one person's: compare them all"
    )
    options.add_argument(
        "--events",
        action="store_true",
        help="cut each owner's photos into albums by time and place",
    )
    options.add_argument(
        "--no-places", dest="places", action="store_false", help="say nothing of where they were"
    )
    options.add_argument(
        "--keep", metavar="FILE", help="titles that must stay, as the report's Download saves them"
    )
    options.add_argument(
        "--max-targets", type=int, metavar="N", help="photos sampled from an album (20)"
    )
    options.add_argument(
        "--max-references", type=int, metavar="N", help="photos of other albums to compare (15)"
    )
    options.add_argument(
        "--min-sessions",
        type=int,
        metavar="N",
        help="users, or else sessions, behind a refinement (3)",
    )
    options.add_argument(
        "--narrow", action="store_true", help="only refinements that contain the query"
    )
    options.add_argument(
        "--catalogue", metavar="TABLE", help="products' images, with their attributes or titles"
    )


def _add_folder_options(parser: argparse.ArgumentParser) -> None:
    options = parser.add_argument_group("folders")
    options.add_argument(
        "--exclude",
        action="append",
        metavar="PATTERN",
        help="leave out files and folders such as 'Scans' or '*.png'; may be repeated",
    )
    options.add_argument("--follow-links", action="store_true", help="read linked folders too")


def _add_wording_options(parser: argparse.ArgumentParser) -> None:
    options = parser.add_argument_group("wording")
    options.add_argument("--phrases", metavar="FILE", help="add these to the lexicon, one a line")
    barring = options.add_mutually_exclusive_group()
    barring.add_argument("--barred", metavar="FILE", help="more words never to say, one a line")
    barring.add_argument(
        "--no-barred", dest="barred", action="store_false", help="switch the barred words off"
    )


def _add_recipe_options(parser: argparse.ArgumentParser) -> None:
    options = parser.add_argument_group("recipe")
    options.add_argument("--preset", help="default, or paper")
    options.add_argument("--epochs", type=int, metavar="N", help="instead of the preset's")
    options.add_argument("--batch-size", type=int, metavar="N", help="groups a step, in all")
    options.add_argument("--learning-rate", type=float, metavar="RATE", help="at its peak")


def _add_embedding_options(parser: argparse.ArgumentParser) -> None:
    options = parser.add_argument_group("embedding")
    options.add_argument(
        "--speed",
        choices=["exact", "balanced", "fastest"],
        help="of the encoder (the one that the store began with; for a new store, balanced)",
    )
    options.add_argument(
        "--precision", choices=["float", "int8"], help="of --speed exact; int8 is for CPUs"
    )
    options.add_argument("--store", metavar="URI", help=_STORE_HELP)
    options.add_argument(
        "--max-failed",
        type=float,
        metavar="SHARE",
        help="take a source for broken if over this share of its reads fail (0.5)",
    )
    options.add_argument(
        "--retry-failed", action="store_true", help="try again images that were dead or broken"
    )
    _add_allow_host(options)


def _add_allow_host(options: argparse._ActionsContainer) -> None:
    options.add_argument(
        "--allow-host",
        dest="allow_hosts",
        action="append",
        metavar="HOST",
        help="fetch from it even at a private address, and on more connections; may be repeated",
    )


def _add_cluster_options(parser: argparse.ArgumentParser) -> None:
    options = parser.add_argument_group("cluster")
    options.add_argument("--workers", type=int, metavar="N", help="at most (one for each CPU)")
    options.add_argument(
        "--gpus",
        type=int,
        metavar="N",
        help="ask for N GPUs to embed on; 0 for none (those already there)",
    )
