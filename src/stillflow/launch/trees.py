"""The changes to a syntax tree that old code needs in either dialect."""

from __future__ import annotations

import ast
from collections.abc import Iterator

SUPPORT = "__stillflow__"
SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)


def load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def helper(name: str) -> ast.Attribute:
    """One of the names in `launch.support`."""
    return ast.Attribute(load(SUPPORT), name, ast.Load())


def call(name: str, place: ast.AST, *arguments: ast.expr) -> ast.Call:
    return ast.copy_location(ast.Call(helper(name), list(arguments), []), place)


def in_scope(scope: ast.AST, skipping: tuple[type, ...] = SCOPES) -> Iterator[ast.AST]:
    """The nodes below `scope`, but not those below nodes of the skipped kinds."""
    pending = list(ast.iter_child_nodes(scope))
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, skipping):
            pending.extend(ast.iter_child_nodes(node))


def preamble_length(body: list[ast.stmt]) -> int:
    """How many statements must stay first: the docstring and the imports from `__future__`."""
    for index, statement in enumerate(body):
        match statement:
            case ast.Expr(ast.Constant(str())) if index == 0:
                continue
            case ast.ImportFrom("__future__"):
                continue
        return index
    return len(body)


def _makes_slices(expression: ast.AST) -> bool:
    return any(
        (isinstance(node, ast.Name) and node.id == "slice") or (isinstance(node, ast.Attribute) and node.attr == "s_")
        for node in ast.walk(expression)
    )


def _names_given_slices(module: ast.Module) -> frozenset[str]:
    """The names that an expression with a slice object is assigned to, stored in or appended to."""
    names = set()
    for node in ast.walk(module):
        match node:
            case (
                ast.Assign([ast.Name(name) | ast.Subscript(ast.Name(name))], value)
                | ast.AugAssign(ast.Name(name), _, value)
                | ast.Call(ast.Attribute(ast.Name(name), "append" | "insert" | "extend"), [*_, value])
            ) if _makes_slices(value):
                names.add(name)
    return frozenset(names)


class EarlyPython(ast.NodeTransformer):
    # Members that built-in types have lost. Such types cannot be given them back.
    lost_members = frozenset({"tostring", "itemset", "ptp", "newbyteorder", "getchildren", "getiterator"})

    slice_lists: frozenset[str] = frozenset()

    def visit_Module(self, node: ast.Module) -> ast.Module:
        self.slice_lists = _names_given_slices(node)
        self.generic_visit(node)
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        """Until 1.23, NumPy took a list that holds slices for a tuple."""
        index = node.slice
        is_named = isinstance(index, ast.Name) and index.id in self.slice_lists
        is_written_out = isinstance(index, ast.List | ast.ListComp | ast.BinOp) and _makes_slices(index)
        self.generic_visit(node)
        if is_named or is_written_out:
            node.slice = call("index_of_slices", index, node.slice)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        self.generic_visit(node)
        if node.attr in self.lost_members and isinstance(node.ctx, ast.Load):
            return call("member", node, node.value, ast.Constant(node.attr))
        return node

    def visit_Slice(self, node: ast.Slice) -> ast.Slice:
        """NumPy took floats as bounds until 1.12."""
        self.generic_visit(node)
        for name in ("lower", "upper"):
            if (bound := getattr(node, name)) and not isinstance(bound, ast.Constant):
                setattr(node, name, call("whole", bound, bound))
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.FunctionDef:
        self.generic_visit(node)
        start = preamble_length(node.body)
        if any(isinstance(inner, ast.Yield) for inner in in_scope(node)) and node.body[start:]:
            # Until Python 3.7, StopIteration inside a generator ended it.
            ending = ast.ExceptHandler(load("StopIteration"), None, [ast.Return(None)])
            node.body[start:] = [ast.copy_location(ast.Try(node.body[start:], [ending], [], []), node.body[start])]
        return node
