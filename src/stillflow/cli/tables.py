"""A report, laid out for a terminal."""

from __future__ import annotations

import sys
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

_UNLIMITED = 10_000  # in a pipe no line is folded, so that each row can be searched for


def printable(text: str) -> str:
    """Names from a file must not be able to steer the terminal."""
    return "".join(x if x.isprintable() or x == "\n" else ascii(x)[1:-1] for x in text)


def _shown(key: str, value: Any) -> str:
    if key == "shape":
        return "unknown" if value is None else f"[{', '.join('?' if size is None else str(size) for size in value)}]"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return format(value, "," if isinstance(value, int) else ".4g")
    return printable(", ".join(value) if isinstance(value, list) else value or "")


def _table(rows: list[dict[str, Any]]) -> Table:
    table, keys = Table(box=None, pad_edge=False), list(dict.fromkeys(key for row in rows for key in row))
    keys = [key for key in keys if key != "not_finite" or any(row.get(key) for row in rows)]
    for key in keys:
        is_number = any(isinstance(row.get(key), int | float) for row in rows)
        table.add_column(
            key.replace("_", " "),
            justify="right" if is_number else "left",
            overflow="fold",
            no_wrap=key not in ("name", "tag", "tensor"),
        )
    for row in rows:
        table.add_row(*[Text(_shown(key, row.get(key))) for key in keys])
    return table


def show(report: dict[str, Any]) -> None:
    console = Console(width=None if sys.stdout.isatty() else _UNLIMITED, highlight=False)
    entries = {key: value for key, value in report.items() if value not in (None, "", [])}
    lists = {key: value for key, value in entries.items() if isinstance(value, list) and isinstance(value[0], dict)}
    for key, value in entries.items():
        if key not in lists:
            console.print(Text.assemble((f"{key.replace('_', ' ')}: ", "bold"), _shown(key, value)))
    for key, rows in lists.items():
        if key == "meta_graphs":
            for meta_graph in rows:
                console.print()
                show(meta_graph)
        else:
            console.print(Text(f"\n{key.capitalize()}", "bold underline"))
            console.print(_table(rows))
