"""The champion and the one before it change places."""

from groupcap import registry
from groupcap.commands import takes
from groupcap.errors import InputError
from groupcap.options import RollbackOptions
from groupcap.summaries import RollbackSummary


@takes(RollbackOptions)
def rollback(options: RollbackOptions) -> RollbackSummary:
    """Swap the aliases `champion` and `previous`. A second rollback undoes the first."""
    registry.check_name(name := options.name)
    champion, previous = registry.champion_of(name), registry.previous_of(name)
    if champion is None or previous is None or previous == champion:
        raise InputError(f"{name} has no previous champion to go back to")
    registry.crown(name, previous, in_place_of=champion)
    return RollbackSummary(champion=previous, previous=champion)
