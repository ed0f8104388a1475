"""`stillflow enable` and `stillflow disable`."""

import sys
import sysconfig
from pathlib import Path

import typer

# Python runs this line as it starts. It must do no harm if stillflow is uninstalled while the file remains.
_LINE = (
    "import importlib.util; importlib.util.find_spec('stillflow') and "
    "importlib.import_module('stillflow.launch.startup').at_interpreter_start()\n"
)


def _file() -> Path:
    return Path(sysconfig.get_path("purelib"), "zz-stillflow.pth")  # last, so that every other path is in place


def _fail(error: OSError) -> typer.Exit:
    print(f"stillflow: cannot change {_file()}: {error.strerror}. Use a virtual environment.", file=sys.stderr)
    return typer.Exit(1)


def enable() -> None:
    """Make plain `python` in this environment run programs as `stillflow run` does."""
    try:
        with open(draft := _file().with_suffix(".draft"), "w") as file:
            file.write(_LINE)
        draft.replace(_file())
    except OSError as error:
        raise _fail(error) from None
    print(f"`import tensorflow` now gives stillflow in {sys.prefix}. `stillflow disable` undoes that.")


def disable() -> None:
    """Undo `stillflow enable`."""
    was_enabled = _file().exists()
    try:
        _file().unlink(missing_ok=True)
    except OSError as error:
        raise _fail(error) from None
    print(f"stillflow is {'no longer' if was_enabled else 'not'} enabled in {sys.prefix}.")
