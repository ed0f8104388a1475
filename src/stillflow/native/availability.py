"""Whether the generated kernel can be used here. It is loaded and tried on a known case before its first use."""

from __future__ import annotations

import threading
from typing import Any

import numpy as np

from stillflow.base import settings
from stillflow.graph.backend import Backend
from stillflow.native import convolution

_lock = threading.RLock()
_found: dict[str, Any] = {}


def library(xp: Backend) -> Any:
    """The kernel's Library, or None if it does not work on the tier of `xp`."""
    outcome = _outcome(xp)
    return None if isinstance(outcome, Exception) else outcome


def is_loaded() -> bool:
    """Loading takes a tenth of a second, which small work should not pay for."""
    return "library" in _found


def problem(xp: Backend) -> str | None:
    """Why `library` gives None."""
    outcome = _outcome(xp)
    return str(outcome) if isinstance(outcome, Exception) else None


def _outcome(xp: Backend) -> Any:
    tier = "xla" if xp.traced else "numpy"
    if tier not in _found:
        with _lock:
            try:
                _found[tier] = _tested(xp, _loaded())
            except Exception as error:
                _found[tier] = error
    return _found[tier]


def _loaded() -> Any:
    if settings.choice("KERNELS", "on", "off") == "off":
        raise RuntimeError("STILLFLOW_KERNELS is off")
    if "library" not in _found:
        from stillflow.native.library import Library

        _found["library"] = Library.of_products()
    return _found["library"]


def _tested(xp: Backend, kernel: Any) -> Any:
    geometry = convolution.Geometry(2, (4, 5), (4, 5), (3, 1), (1, 1), (1, 1), (1, 0), 3, 19, False, 1)
    images, filters = ((np.arange(np.prod(s)) % 7).reshape(s).astype(np.float32) for s in [(2, 4, 5, 3), (3, 1, 3, 19)])
    padded = np.pad(images, [(0, 0), (1, 1), (0, 0), (0, 0)])

    def convolve(a: Any, b: Any) -> Any:
        return convolution.forward(xp, kernel, geometry, a, b)

    function = xp.jax.jit(convolve).lower(images, filters).compile() if xp.traced else convolve
    if not np.array_equal(function(images, filters), sum(padded[:, i : i + 4] @ filters[i, 0] for i in range(3))):
        raise RuntimeError("the kernel gave a wrong result in its self-test")
    return kernel
