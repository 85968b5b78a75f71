"""For `ray job submit`. It takes the arguments of `groupcap build`."""

import sys

from groupcap.cli import main

sys.exit(main(["build", *sys.argv[1:]]))
