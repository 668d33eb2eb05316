"""`python -m plserve` is the `plserve` command."""

import sys

from plserve.cli import main

if __name__ == "__main__":
    sys.exit(main())
