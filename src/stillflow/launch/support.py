"""The names that rewritten code reaches through `__stillflow__`."""

from stillflow.launch.python2.builtins import import_everything, run_module
from stillflow.launch.python2.files import mixing
from stillflow.launch.python2.members import listed, member, method, old_class
from stillflow.launch.python2.operators import (
    divide,
    divide_attribute,
    divide_in_place,
    divide_item,
    greater,
    greater_equal,
    index_of_slices,
    key,
    less,
    less_equal,
    whole,
)
from stillflow.launch.python2.statements import exception, print_statement
from stillflow.launch.python2.text import Bytes, BytesField, all_as_bytes

__all__ = [
    "Bytes",
    "BytesField",
    "all_as_bytes",
    "divide",
    "divide_attribute",
    "divide_in_place",
    "divide_item",
    "exception",
    "greater",
    "greater_equal",
    "import_everything",
    "index_of_slices",
    "key",
    "less",
    "less_equal",
    "listed",
    "member",
    "method",
    "mixing",
    "old_class",
    "print_statement",
    "run_module",
    "whole",
]
