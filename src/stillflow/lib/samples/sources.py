"""Sample data from local files, which are downloaded if they are missing."""

from __future__ import annotations

import csv
import http.client
import io
import os
import urllib.request
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from stillflow.base import files, notices, safe_writes


class Dataset(NamedTuple):
    data: Any
    target: Any


class Datasets(NamedTuple):
    train: Any
    validation: Any
    test: Any


def download(path: str, addresses: Sequence[str], check: Callable[[bytes], Any] = len) -> None:
    """Write what the first working address gives, whole or not at all. `check` may raise ValueError to refuse it."""
    problems = []
    for address in addresses:
        try:
            with urllib.request.urlopen(address, timeout=20) as response:
                content = response.read()
            check(content)
        except (OSError, ValueError, http.client.HTTPException) as error:
            problems.append(f"{address} ({error})")
            continue
        files.makedirs(os.path.dirname(path))
        safe_writes.write_whole(path, content)
        notices.notice(f"downloaded {path} from {address}")
        return
    raise OSError(f"Could not download {', or '.join(problems)}.")


def maybe_download(filename: str, work_directory: str, source_url: str) -> str:
    """The path of a file in a folder. If it is not there, it is downloaded."""
    path = os.path.join(work_directory, filename)
    if not files.exists(path):
        try:
            download(path, [source_url])
        except OSError as error:
            raise OSError(f"{error} Put {filename} in {os.path.abspath(work_directory)}.") from None
    return path


def _table(rows: list[list[str]], target_dtype: Any, features_dtype: Any, target_column: int) -> Dataset:
    target = np.array([row.pop(target_column) for row in rows], target_dtype)
    return Dataset(np.array(rows, features_dtype), target)


def _rows(filename: str) -> list[list[str]]:
    return [row for row in csv.reader(io.StringIO(files.read_bytes(filename).decode("utf-8-sig"), newline="")) if row]


def load_csv_with_header(filename: str, target_dtype: Any, features_dtype: Any, target_column: int = -1) -> Dataset:
    """The features and targets of a CSV file whose first line starts with the numbers of rows and of features."""
    header, *rows = _rows(filename)
    found, stated = _table(rows, target_dtype, features_dtype, target_column), (int(header[0]), int(header[1]))
    if found.data.shape != stated:
        raise ValueError(f"The header of {filename} says {stated} rows and features, but it has {found.data.shape}.")
    return found


def load_csv_without_header(filename: str, target_dtype: Any, features_dtype: Any, target_column: int = -1) -> Dataset:
    return _table(_rows(filename), target_dtype, features_dtype, target_column)
