import sys

from groupcap.cli import main

sys.exit(main())
