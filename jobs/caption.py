"""For `ray job submit`. It takes the arguments of `groupcap caption`."""

import sys

from groupcap.cli import main

sys.exit(main(["caption", *sys.argv[1:]]))
