"""Every op, by its own name."""

from typing import Any as _Any

from stillflow.graph import generated as _generated, registry as _registry


def __getattr__(name: str) -> _Any:
    if name not in _registry.OPS:
        raise AttributeError(f"stillflow has no op named {name!r}")
    return _generated.wrapper(name)
