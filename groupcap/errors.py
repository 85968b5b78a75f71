"""The two ways in which a job stops on purpose."""


class GroupcapError(Exception):
    """A fault whose message says all that the user needs; it is shown without a traceback."""


class InputError(GroupcapError):
    """The arguments or the input are wrong. The command exits with 2."""


class RunError(GroupcapError):
    """The input was acceptable, but the run could not finish. The command exits with 1."""
