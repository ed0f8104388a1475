"""Record which names TensorFlow 1.15 has, and which of them are the same object. Run it with 1.15's Python.

The result, src/stillflow/tf/names_1_15.xz, has a line per module: its path below `tensorflow`, then its names. A name
is followed by `=N` if it is the object that others call N too, or by `>path` if it is a module.
"""

import collections
import importlib
import inspect
import lzma
import os
import warnings
from pathlib import Path

warnings.simplefilter("ignore")
import tensorflow as tf  # noqa: E402
import tensorflow_core  # noqa: E402

TARGET = Path(__file__).resolve().parents[1] / "src/stillflow/tf/names_1_15.xz"
# Programs, tests, and libraries that end the process when they load.
SKIPPED = ("test.py", "_main.py", "/tools/api", "benchmark", "tensorrt", "/lite/", "tf2xla", "tests/", "/mpi", "/pip_")


def source_modules():
    root = os.path.dirname(tensorflow_core.__file__)
    for top in ("python", "core", "contrib", "examples"):
        for file in sorted(Path(root, top).rglob("*.py")):
            path = ".".join(file.relative_to(root).with_suffix("").parts).replace(".__init__", "")
            is_example = top != "examples" and "examples" in path
            if path.endswith((".test", ".googletest")) or not (is_example or any(x in str(file) for x in SKIPPED)):
                try:
                    yield path, importlib.import_module("tensorflow." + path)
                except BaseException:
                    continue


def public_modules():
    pending, found = collections.deque([("", tf)]), {}
    while pending:
        path, module = pending.popleft()
        found[path] = module
        for name, value in members(module):
            child = (path + "." + name).lstrip(".")
            is_api = inspect.ismodule(value) and (
                name == "contrib" or value.__name__.startswith(("tensorflow", "tensorboard"))
            )
            hidden = (
                name in ("python", "core", "examples", "tools", "compiler")
                or name.startswith("_")
                or (name in path.split(".") and child != "compat.v2.compat")
            )
            depth = child.replace("compat.v2.", "").count(".")
            is_repeat = child.startswith(("compat.v1", "compat.v2.compat.v"))
            if is_api and not hidden and not is_repeat and depth < 3:
                pending.append((child, value))
    return found


def members(module):
    for name in dir(module):
        if not name.startswith("__") and name not in ("absolute_import", "division", "print_function"):
            try:
                yield name, getattr(module, name)
            except Exception:
                continue


def identity(name, value):
    """Plain constants count as the same if their names and values are."""
    return (name, value) if isinstance(value, (str, int, float, type(None))) else id(value)


def main():
    tf.logging.set_verbosity(tf.logging.ERROR)
    dir(tf.contrib)
    modules = public_modules()
    sources = dict(source_modules())
    home = {id(module): path for path, module in sources.items()}
    modules = {**sources, **modules}
    contents = {path: list(members(module)) for path, module in modules.items()}
    counts = collections.Counter(identity(*pair) for pairs in contents.values() for pair in pairs)
    numbers, lines = {}, []
    for path, pairs in sorted(contents.items()):
        words = []
        for name, value in pairs:
            child = (path + "." + name).lstrip(".")
            if inspect.ismodule(value) and (child in modules or id(value) in home):
                words.append(name + ">" + (child if child in modules else home[id(value)]))
            elif not inspect.ismodule(value):
                key = identity(name, value)
                words.append(name + ("=%d" % numbers.setdefault(key, len(numbers)) if counts[key] > 1 else ""))
        lines.append(" ".join([path or ".", *words]))
    TARGET.write_bytes(lzma.compress("\n".join(lines).encode()))


if __name__ == "__main__":
    main()
