"""Runs a block on one tier."""

import contextlib
import os


@contextlib.contextmanager
def on_tier(tier, compiles=True):
    """Sessions made in the block use `tier`. With `compiles`, nothing may have to fall back from XLA to NumPy."""
    from stillflow.runtime import compiler

    before, known = os.environ.get("STILLFLOW_TIER"), set(compiler._state.jobs.values())
    os.environ["STILLFLOW_TIER"] = tier
    try:
        yield
    finally:
        del os.environ["STILLFLOW_TIER"]
        if before is not None:
            os.environ["STILLFLOW_TIER"] = before
    for job in set(compiler._state.jobs.values()) - known if compiles else ():
        failure = job.result()[1]
        # A step may refuse its inputs, or a cond its two shapes; a fault in a kernel is any other kind of error.
        if failure is not None and not isinstance(failure.__cause__ or failure, _refusals()):
            raise failure


def _refusals():
    from stillflow.base.errors import OpError

    return ValueError, OpError
