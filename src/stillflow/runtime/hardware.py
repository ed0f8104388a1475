"""The processors and GPUs of this process, found without starting JAX or CUDA, which would fix what is visible."""

from __future__ import annotations

import functools
import importlib.util
import os
import re
import sys
import threading
from typing import Any, NamedTuple

from stillflow.base import callers, notices, settings


class Device(NamedTuple):
    """Where an executable runs. `number` counts JAX's devices of that platform."""

    platform: str
    number: int


CPU = Device("cpu", 0)


class Card(NamedTuple):
    number: int
    uuid: str
    name: str
    memory: int
    bus: str
    capability: tuple[int, int]


def cpu_devices() -> int:
    """One, unless the environment asks XLA for virtual devices."""
    flag = re.search(r"xla_force_host_platform_device_count=(\d+)", os.environ.get("XLA_FLAGS", ""))
    return max(1, int(os.environ.get("JAX_NUM_CPU_DEVICES") or (flag[1] if flag else 1)))


def has_plugin() -> bool:
    spec = importlib.util.find_spec("jax_plugins")
    folders = spec and spec.submodule_search_locations
    return any(entry.startswith("xla_cuda") for folder in folders or () for entry in os.listdir(folder))


@functools.cache
def installed_cards() -> tuple[list[Card], str]:
    """The GPUs that NVIDIA's driver knows, and if there are none, why."""
    try:
        import pynvml as nvml

        nvml.nvmlInit()
        handles = [nvml.nvmlDeviceGetHandleByIndex(i) for i in range(nvml.nvmlDeviceGetCount())]
        cards = [
            Card(
                number,
                nvml.nvmlDeviceGetUUID(handle),
                nvml.nvmlDeviceGetName(handle),
                nvml.nvmlDeviceGetMemoryInfo(handle).total,
                nvml.nvmlDeviceGetPciInfo(handle).busId,
                tuple(nvml.nvmlDeviceGetCudaComputeCapability(handle)),
            )
            for number, handle in enumerate(handles)
        ]
    except ImportError:
        return [], "the `cuda` extra is not installed"
    except Exception as error:
        return [], f"NVIDIA's driver says: {error}"
    return cards, "" if cards else "NVIDIA's driver lists no GPU"


def visible_cards() -> list[Card]:
    """Those that CUDA_VISIBLE_DEVICES names now, in its order. As in CUDA, the list ends at the first wrong entry."""
    cards, wanted = installed_cards()[0], os.environ.get("CUDA_VISIBLE_DEVICES")
    if not cards or not has_plugin():
        return []
    found: list[Card] = []
    for word in [] if wanted is None else [word.strip() for word in wanted.split(",")]:
        named = [x for x in cards if word == str(x.number) or (word.startswith("GPU-") and x.uuid.startswith(word))]
        if len(named) != 1 or named[0] in found:
            break
        found += named
    return cards if wanted is None else found


class _Process:
    """What JAX can be told only when it starts. The first session with a GPU decides, until all such have closed."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.cards: list[Card] = []
        self.fraction = 0.0
        self.sessions = 0
        self.cuda_started = False  # after which no other card can become visible
        self._cards_fixed_at = self._memory_fixed_at = ""

    def usable_cards(self) -> list[Card]:
        visible = visible_cards()
        if not self.sessions and not self.cuda_started:
            return visible
        if late := [card.number for card in visible if card not in self.cards]:
            notices.notice(
                f"CUDA_VISIBLE_DEVICES now includes GPU {late}, too late: the Session made at {self._cards_fixed_at} "
                f"fixed this process's GPUs as {[card.number for card in self.cards]}."
            )
        return [card for card in visible if card in self.cards]

    def open_session(self, fraction: float) -> None:
        here = str(callers.users_line())
        if not self.sessions and not self.cuda_started:
            self.cards, self._cards_fixed_at = visible_cards(), here
        if not self.sessions:
            self.fraction, self._memory_fixed_at = fraction, here
        elif fraction != self.fraction:
            notices.notice(
                f"per_process_gpu_memory_fraction={fraction:g} cannot apply: the Session made at "
                f"{self._memory_fixed_at} fixed it at {self.fraction:g}, until every session that has a GPU is closed."
            )
        self.sessions += 1

    def close_session(self) -> None:
        with self.lock:
            self.sessions -= 1
            engine: Any = sys.modules.get("stillflow.runtime.engine")
            if not self.sessions and engine is not None:
                engine.release_gpus()

    def client_options(self) -> dict[str, Any]:
        """Only `bfc` obeys a cap, and only `cuda_async` gives freed memory back."""
        capped = {"allocator": "bfc", "memory_fraction": self.fraction}
        return {"preallocate": False, **(capped if self.fraction else {"allocator": "cuda_async"})}


process = _Process()


def limit_threads(count: int) -> None:
    """As in TensorFlow, the first session that names a number sets it for the process."""
    if count > 0 and count < settings.cores() and not settings.most_threads:
        import threadpoolctl

        settings.most_threads = count
        os.environ["PJRT_NPROC"] = str(count)
        threadpoolctl.threadpool_limits(count, "blas")
