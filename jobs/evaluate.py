"""For `ray job submit`. It takes the arguments of `groupcap evaluate`."""

import sys

from groupcap.cli import main

sys.exit(main(["evaluate", *sys.argv[1:]]))
