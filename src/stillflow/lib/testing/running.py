"""Running test files, and the folders, devices and stubs that they use."""

from __future__ import annotations

import atexit
import contextlib
import functools
import os
import shutil
import socket
import tempfile
from typing import Any, NoReturn
from unittest import mock

from absl.testing import absltest

from stillflow.cluster.servers import Server
from stillflow.graph.defaults import device
from stillflow.lib import command_line
from stillflow.session.local_devices import is_gpu_available


def main(argv: list[str] | None = None) -> NoReturn:
    """Run the tests of the main module, and exit."""
    command_line.run(lambda words: absltest.main(argv=words), argv)


@functools.cache
def get_temp_dir() -> str:
    """A folder for this process's tests, which is removed when it exits."""
    folder = tempfile.mkdtemp(dir=os.environ.get("TEST_TMPDIR"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def create_local_cluster(
    num_workers: int, num_ps: int, protocol: str = "grpc", worker_config: Any = None, ps_config: Any = None
) -> tuple[list[Server], list[Server]]:
    """Started servers in this process, on free ports of the loopback interface: the workers, and the ps tasks."""
    with contextlib.ExitStack() as probes:
        sockets = [probes.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(num_workers + num_ps)]
        addresses = [f"localhost:{each.getsockname()[1]}" for each in sockets]
    jobs = {"worker": addresses[:num_workers], "ps": addresses[num_workers:]}
    jobs = {job: tasks for job, tasks in jobs.items() if tasks}
    stores = [Server(jobs, "ps", index, protocol, ps_config) for index in range(num_ps)]
    return [Server(jobs, "worker", index, protocol, worker_config) for index in range(num_workers)], stores


def is_built_with_rocm() -> bool:
    return False


def assert_equal_graph_def(
    actual: Any, expected: Any, checkpoint_v2: bool = False, hash_table_shared_name: bool = False
) -> None:
    """The two graphs have the same nodes, in any order. The two flags excuse random names, and there are none here."""
    found, wanted = ({node.name: node for node in graph.node} for graph in (actual, expected))
    for name in sorted(found.keys() | wanted.keys()):
        if found.get(name) != wanted.get(name):
            raise AssertionError(
                f"The graphs differ at node {name!r}: expected {wanted.get(name)}, got {found.get(name)}"
            )


class StubOutForTesting:
    """Replaces attributes until it is told to put them back."""

    def __init__(self) -> None:
        self._plain, self._smart = contextlib.ExitStack(), contextlib.ExitStack()

    def __enter__(self) -> StubOutForTesting:
        return self

    def __exit__(self, *exception: object) -> None:
        self.CleanUp()

    def Set(self, parent: Any, child_name: str, new_child: Any) -> None:
        self._plain.enter_context(mock.patch.object(parent, child_name, new_child))

    def SmartSet(self, obj: Any, attr_name: str, new_attr: Any) -> None:
        self._smart.enter_context(mock.patch.object(obj, attr_name, new_attr))

    def UnsetAll(self) -> None:
        self._plain.close()

    def SmartUnsetAll(self) -> None:
        self._smart.close()

    def CleanUp(self) -> None:
        self.SmartUnsetAll()
        self.UnsetAll()


def on_device(use_gpu: bool) -> Any:
    """Puts ops on the GPU if that is asked for and there is one, and otherwise on the CPU."""
    return device("/device:GPU:0" if use_gpu and is_gpu_available() else "/device:CPU:0")


def use_gpu() -> Any:
    return on_device(True)


def force_cpu() -> Any:
    return on_device(False)


def force_gpu() -> Any:
    return device("/device:GPU:0")


def is_absent() -> bool:
    """The answer to questions about how TensorFlow was built: with MKL, with forced XLA clustering, and so on."""
    return False
