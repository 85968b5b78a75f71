"""For `ray job submit`. It takes the arguments of `groupcap train`."""

import sys

from groupcap.cli import main

sys.exit(main(["train", *sys.argv[1:]]))
