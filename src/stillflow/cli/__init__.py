"""The `stillflow` command."""

import sys


def main() -> None:
    words = sys.argv[1:]
    if words[:1] == ["run"]:
        # `run` reads its own options, because all that follows the script is the script's, and so it starts sooner.
        from stillflow.cli import run

        run.main(words[1:])
    else:
        from stillflow.cli.commands import app

        app(prog_name="stillflow")
