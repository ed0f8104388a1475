"""Settings for a whole pipeline. Only those that switch off a rewrite have an effect on results."""

from __future__ import annotations

from typing import Any, ClassVar, TypeVar

T = TypeVar("T", bound="_Settings")


class _Settings:
    """Named values, each of one type. None means not set."""

    _fields: ClassVar[dict[str, type]]

    def __init__(self) -> None:
        for name, kind in self._fields.items():
            setattr(self, name, kind() if issubclass(kind, _Settings) else None)

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self._fields:
            raise AttributeError(f"{type(self).__name__} has no option named {name!r}.")
        if value is not None and not isinstance(value, self._fields[name]):
            raise TypeError(f"The option {name} must be a {self._fields[name].__name__}, not {value!r}.")
        super().__setattr__(name, value)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def merge(self: T, options: T) -> T:
        """The settings of both, which must not contradict each other."""
        merged = type(self)()
        for name in self._fields:
            mine, theirs = getattr(self, name), getattr(options, name)
            if isinstance(mine, _Settings) and theirs is not None:
                mine = mine.merge(theirs)
            elif mine is not None and theirs is not None and mine != theirs:
                raise ValueError(f"The option {name} cannot be both {mine!r} and {theirs!r}.")
            setattr(merged, name, theirs if mine is None else mine)
        return merged


class MapVectorizationOptions(_Settings):
    _fields = {"enabled": bool, "use_choose_fastest": bool}


_REWRITES = ("map_and_batch_fusion", "noop_elimination", "shuffle_and_repeat_fusion")
_HINTS = (
    "autotune autotune_buffers filter_fusion filter_with_random_uniform_fusion hoist_random_uniform "
    "map_and_filter_fusion map_fusion map_parallelization parallel_batch"
)


class OptimizationOptions(_Settings):
    _fields = {
        **dict.fromkeys(["apply_default_optimizations", *_REWRITES, *_HINTS.split()], bool),
        "autotune_algorithm": int,
        "autotune_cpu_budget": int,
        "map_vectorization": MapVectorizationOptions,
    }


class ThreadingOptions(_Settings):
    _fields = {"max_intra_op_parallelism": int, "private_threadpool_size": int}


class DistributeOptions(_Settings):
    _fields = {"auto_shard": bool, "num_devices": int}


class StatsOptions(_Settings):
    _fields = {"prefix": str, "counter_prefix": str, "latency_all_edges": bool}


class Options(_Settings):
    """What `Dataset.with_options` takes."""

    _fields = {
        "experimental_deterministic": bool,
        "experimental_distribute": DistributeOptions,
        "experimental_optimization": OptimizationOptions,
        "experimental_slack": bool,
        "experimental_stateful_whitelist": list,
        "experimental_stats": StatsOptions,
        "experimental_threading": ThreadingOptions,
    }


def rewrites(options: Any) -> list[str]:
    chosen = vars(options.experimental_optimization or OptimizationOptions())
    by_default = chosen["apply_default_optimizations"] is not False
    return [name for name in _REWRITES if chosen[name] or (by_default and chosen[name] is None)]
