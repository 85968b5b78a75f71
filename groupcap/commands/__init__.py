"""A short function for each command. It takes the command's record, from `options.py`."""

import difflib
import functools
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from groupcap.options import OptionSet, declared

Keywords = ParamSpec("Keywords")
Given = TypeVar("Given", bound=OptionSet)
Summary = TypeVar("Summary")


def takes(
    record: Callable[Keywords, Given],
) -> Callable[[Callable[[Given], Summary]], Callable[Keywords, Summary]]:
    """Make a function of a record into one of its fields, for callers, `help` and type checkers."""
    meanings = {each.name: about.meaning for each, about in declared(record)}  # type: ignore[arg-type]

    def decorate(run: Callable[[Given], Summary]) -> Callable[Keywords, Summary]:
        signature = inspect.signature(record)

        @functools.wraps(run)
        def command(*arguments: Any, **keywords: Any) -> Summary:
            for name in sorted(keywords.keys() - meanings):
                near = difflib.get_close_matches(name, meanings, 1, 0.7)
                hint = f"did you mean {near[0]!r}?" if near else "its help() lists them"
                raise TypeError(f"{run.__name__}() has no option {name!r}; {hint}")
            try:
                signature.bind(*arguments, **keywords)
            except TypeError as error:
                raise TypeError(f"{run.__name__}(): {error}") from None
            return run(record(*arguments, **keywords))

        returns = inspect.signature(run).return_annotation
        vars(command)["__signature__"] = signature.replace(return_annotation=returns)
        listed = (f"{name}: {meanings[name]}" for name in signature.parameters)
        command.__doc__ = "\n".join([inspect.getdoc(run) or "", "", *listed])
        return command

    return decorate
