"""Device strings such as `/job:worker/task:0/device:GPU:1`."""

from __future__ import annotations

import functools
from typing import Any

_FIELDS = ("job", "replica", "task", "device_type", "device_index")


class DeviceSpec:
    """A device name in parts, any of which may be left open."""

    def __init__(
        self, job: Any = None, replica: Any = None, task: Any = None, device_type: Any = None, device_index: Any = None
    ) -> None:
        self.job = None if job is None else str(job)
        self.replica, self.task, self.device_index = (n if n is None else int(n) for n in (replica, task, device_index))
        self.device_type = device_type.upper() if device_type in ("cpu", "gpu") else device_type

    @classmethod
    def from_string(cls, spec: str) -> DeviceSpec:
        parts: dict[str, Any] = {}
        for piece in filter(None, spec.split("/")):
            key, *rest = piece.split(":")
            if key in ("job", "replica", "task") and len(rest) == 1:
                parts[key] = rest[0]
                continue
            if key == "device" and len(rest) in (1, 2):
                key, *rest = rest
            elif key.upper() in ("CPU", "GPU") and len(rest) < 2:
                key = key.upper()
            else:
                raise ValueError(f"Unknown attribute: {key!r} in {spec!r}")
            if "device_type" in parts:
                raise ValueError(f"Cannot specify multiple device types: {spec}")
            parts.update(device_type=key, device_index=rest[0] if rest and rest[0] != "*" else None)
        return cls(**parts)

    def parse_from_string(self, spec: str) -> DeviceSpec:
        vars(self).update(vars(self.from_string(spec)))
        return self

    def to_string(self) -> str:
        text = "".join(f"/{key}:{getattr(self, key)}" for key in _FIELDS[:3] if getattr(self, key) is not None)
        if self.device_type is None:
            return text
        return f"{text}/device:{self.device_type}:{'*' if self.device_index is None else self.device_index}"

    def replace(self, **kwargs: Any) -> DeviceSpec:
        return DeviceSpec(**{**vars(self), **kwargs})

    def make_merged_spec(self, dev: DeviceSpec) -> DeviceSpec:
        """This spec, with every part that `dev` sets taken from `dev`."""
        return self.replace(**{key: value for key, value in vars(dev).items() if value is not None})

    def merge_from(self, dev: DeviceSpec) -> None:
        vars(self).update(vars(self.make_merged_spec(dev)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DeviceSpec) and self.to_string() == other.to_string()

    def __hash__(self) -> int:
        return hash(self.to_string())


def canonical_name(device: Any) -> str:
    if device is None:
        return ""
    return (device if isinstance(device, DeviceSpec) else DeviceSpec.from_string(device)).to_string()


@functools.lru_cache(maxsize=1024)
def merged_name(outer: str, inner: str) -> str:
    return DeviceSpec.from_string(outer).make_merged_spec(DeviceSpec.from_string(inner)).to_string()
