"""`python -m armid`."""

from armid.cli import main

main()
