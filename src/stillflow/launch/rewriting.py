"""Turns old source into a code object that means what the source meant, with the same line numbers."""

from __future__ import annotations

import ast
import warnings
from types import CodeType

from stillflow.launch import signs, trees
from stillflow.launch.python2 import meaning
from stillflow.launch.restored import messages


def tree_of(text: str, path: str, version: int) -> ast.Module:
    """The file's syntax tree, in Python 3's terms."""
    try:
        tree = signs.parse(text, path)
    except SyntaxError as error:
        from stillflow.launch.python2 import grammar

        if version == 3 and (renamed := grammar.parse_with_old_names(text)):
            return renamed
        try:
            old = grammar.parse(text, path)
        except SyntaxError as old_error:
            # The grammar that got further is the one that the file was written in.
            raise (old_error if (old_error.lineno or 0) > (error.lineno or 0) else error) from None
        if version == 3:
            raise
        return old
    if version == 2 and meaning.needs_old_grammar(tree, text):
        from stillflow.launch.python2 import grammar

        return grammar.parse(text, path)
    return tree


def tree_of_either(text: str, path: str) -> ast.Module:
    """A tree that is good for finding names in, whichever the dialect is."""
    try:
        return signs.parse(text, path)
    except SyntaxError:
        return tree_of(text, path, 2)


def compile_old(text: str, path: str, version: int, mode: str = "exec", true_division: bool = False) -> CodeType:
    tree = tree_of(text, path, version)
    tree = meaning.translate(tree, true_division) if version == 2 else trees.EarlyPython().visit(tree)
    if mode == "eval":
        if len(tree.body) != 1 or not isinstance(tree.body[0], ast.Expr):
            raise SyntaxError("eval takes one expression", (path, 1, 1, text))
        tree = ast.Expression(tree.body[0].value)  # type: ignore[assignment]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SyntaxWarning)
        return compile(ast.fix_missing_locations(tree), path, mode, dont_inherit=True)


def compile_module(text: str, path: str, version: int) -> CodeType:
    if path.endswith("_pb2.py") and (modern := messages.modernized(tree_of(text, path, version))):
        return compile(modern, path, "exec", dont_inherit=True)
    code = compile_old(text, path, version)
    if version == 3:
        return code
    # A frame takes its builtins from its globals as it starts, so Python 2's are put there by a frame before it.
    starter = compile(f"{trees.SUPPORT}.run_module('code')", "<frozen stillflow>", "exec")
    return starter.replace(co_consts=tuple(code if value == "code" else value for value in starter.co_consts))
