"""For `ray job submit`. It takes the arguments of `groupcap embed`."""

import sys

from groupcap.cli import main

sys.exit(main(["embed", *sys.argv[1:]]))
