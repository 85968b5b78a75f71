"""The command line: arguments in, a summary and an exit code out.

Each command calls the function of the same name, with the options that were given. The flags are
made from the records in `options.py`.
"""

import argparse
import atexit
import dataclasses
import gc
import inspect
import io
import json
import logging
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Mapping, Sequence
from typing import Any, get_args

import groupcap
from groupcap.errors import GroupcapError, InputError, RunError
from groupcap.options import COMMANDS, About, OptionSet, declared, flag_of
from groupcap.progress import log, tracked


def main(argv: Sequence[str] | None = None) -> int:
    arguments = vars(_parser().parse_args(argv))
    verbose = arguments.pop("verbose", False)
    if isinstance(sys.stdout, io.TextIOWrapper):  # an ASCII terminal must not fail a finished job
        sys.stdout.reconfigure(errors="backslashreplace")
    log.handlers = [logging.StreamHandler()]
    log.propagate = False
    log.setLevel(logging.DEBUG if verbose else logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a scheduler's Ctrl-C
    gc.set_threshold(50_000)  # or importing spends most of a second looking for cycles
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
    for name, record in COMMANDS.items():
        purpose = record.__doc__ or ""
        command = commands.add_parser(
            name,
            help=purpose,
            description=f"{purpose[:1].upper()}{purpose[1:]}.",
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,  # or a new option could break a script's abbreviation
        )
        _add_options(command, record)
        if name != "parse":
            command.add_argument("--json", action="store_true", help="print the summary as JSON")
        command.add_argument(
            "--verbose", action="store_true", help="show Ray's logs and tracebacks"
        )
    return parser


def _add_options(command: argparse.ArgumentParser, record: type[OptionSet]) -> None:
    """The command's own come first, and the others under the headings of their records."""
    left = {each.name: (each, about) for each, about in declared(record)}
    groups: dict[str | None, Any] = {None: command}
    for part in record.__mro__:
        if (heading := vars(part).get("heading")) not in groups:
            groups[heading] = command.add_argument_group(heading)
        for name in inspect.get_annotations(part):
            if name in left:
                _add_option(groups[heading], *left.pop(name))


def _add_option(group: Any, each: dataclasses.Field[Any], about: About) -> None:
    types = get_args(each.type) or [each.type]
    how: dict[str, Any] = {"help": about.meaning, "metavar": about.placeholder}
    how["type"] = next((number for number in (int, float) if number in types), str)
    if not each.kw_only:
        group.add_argument(each.name, nargs="*" if about.repeats else None, **how)
        return
    if about.off and each.default is not True:
        group = group.add_mutually_exclusive_group()
    if each.type is bool:
        how = {"help": about.meaning, "action": "store_true"}
    elif about.repeats or Mapping[str, str] in types:
        how["action"] = "append" if about.repeats else _NamePair
        how["help"] += "; may be repeated"
    elif about.required or each.default is dataclasses.MISSING:
        how["required"] = True
    elif each.default is not None:
        how["help"] += f" ({each.default})"
    if each.default is not True:
        group.add_argument(flag_of(each), dest=each.name, **how)
    if about.off:
        off = flag_of(each).replace("--", "--no-")
        group.add_argument(off, dest=each.name, action="store_false", help=about.off)
