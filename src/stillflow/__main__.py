"""`python -m stillflow`."""

from stillflow.cli import main

main()
