"""Print docs/supported.md: which of TensorFlow 1.15's public names and ops stillflow has."""

import textwrap

from stillflow.graph.registry import OPS
from stillflow.tf import _namespaces, _paths

NOISE = {"absolute_import", "division", "print_function"}
START = """# What is supported

`python tools/supported.py > docs/supported.md` writes this page from the code, with `keras_applications` and
`keras_preprocessing` installed. `stillflow check` says which of the missing names a repository uses.
Names for TPUs, TF Lite and the debugger count as present, but refuse when called.
"""


def walk(path, recorded):
    """Each public module's path, its names, and those that are missing; or None for those if the module is."""
    module, entries = _namespaces.module_at(path), _paths._entries(recorded)
    public = {name: link for name, link in entries.items() if name[0] != "_" and name not in NOISE}
    names = sorted(name for name, link in public.items() if not link.startswith(">"))
    if module is _paths.MISSING:
        yield path, names, None
        return
    yield path, names, [name for name in names if not hasattr(module, name)]
    for name, link in sorted(public.items()):
        below = f"{path}.{name}".lstrip(".")
        if link == f">{below}" and not _paths._is_source(below) and path not in ("compat", "contrib.slim"):
            yield from walk(below, below)


def listed(names):
    return textwrap.fill(", ".join(f"`{name}`" for name in names), 120)


def main():
    modules = [(f"tf.{path}".rstrip("."), *rest) for path, *rest in walk("", "")]
    present = [row for row in modules if row[2] is not None and row[1]]
    print(START)
    print("## Modules\n\n| Module | Names | Missing |\n|---|---|---|")
    for path, names, missing in present:
        print(f"| `{path}` | {len(names) - len(missing)} of {len(names)} | {', '.join(f'`{x}`' for x in missing)} |")
    print("\n## Modules that are missing\n\n" + listed(path for path, _, missing in modules if missing is None))
    print(f"\n## Ops\n\nA stored graph runs if its ops are among these {len(OPS)}.\n\n" + listed(sorted(OPS)))


main()
