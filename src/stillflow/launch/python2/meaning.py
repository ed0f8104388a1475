"""Rewrites the constructs that both dialects have, but that meant something else in Python 2."""

from __future__ import annotations

import ast
import re
from typing import Any

from stillflow.launch import trees
from stillflow.launch.trees import call, helper, in_scope, load

_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_ORDERINGS = {ast.Lt: "less", ast.LtE: "less_equal", ast.Gt: "greater", ast.GtE: "greater_equal"}
# Calls by these names may give bytes or a binary file, which must mix with text.
_GIVE_BYTES = frozenset(
    """read readline readlines run eval recv tostring tobytes encode pack SerializeToString as_bytes check_output
    communicate getvalue b64encode b64decode digest dumps compress decompress open GzipFile BZ2File urlopen extractfile
    TemporaryFile NamedTemporaryFile tf_record_iterator""".split()  # noqa: SIM905
)
_LOST = """iteritems iterkeys itervalues viewitems viewkeys viewvalues has_key next message func_name func_code
    func_defaults func_globals func_doc func_closure im_func im_self im_class xreadlines""".split()  # noqa: SIM905
_CHANGED_METHODS = ("sort", "decode", "encode", "join", "write", "translate")


def futures(tree: ast.Module) -> set[str]:
    imports = [node for node in tree.body if isinstance(node, ast.ImportFrom) and node.module == "__future__"]
    return {alias.name for node in imports for alias in node.names}


def needs_old_grammar(tree: ast.Module, text: str) -> bool:
    """Whether a file that parses as Python 3 has statements or literals that Python 2 read differently."""
    if re.search(r"""\\[uUNx]|\\[23]\d\d|\b[bB][rR]?['"]""", text):
        return True
    prints = any(isinstance(node, ast.Name) and node.id == "print" for node in ast.walk(tree))
    return prints and "print_function" not in futures(tree)


def _is_assigned(statement: ast.stmt, name: str) -> bool:
    return isinstance(statement, ast.Assign) and getattr(statement.targets[0], "id", None) == name


def _leak(comprehension: ast.ListComp, wanted: set[str]) -> None:
    """Let the loop variables that the scope reads elsewhere outlive the comprehension."""
    for loop in comprehension.generators:
        for name in [node for node in ast.walk(loop.target) if isinstance(node, ast.Name) and node.id in wanted]:
            stored = ast.NamedExpr(ast.Name(name.id, ast.Store()), load(f"_each_{name.id}"))
            loop.ifs.insert(0, ast.Compare(stored, [ast.Is()], [load(f"_each_{name.id}")]))
            name.id = f"_each_{name.id}"


def _leak_loop_variables(scope: ast.AST) -> None:
    nodes = list(in_scope(scope, trees.SCOPES + _COMPREHENSIONS))
    read = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    for node in nodes:
        if isinstance(node, ast.ListComp):
            _leak(node, read)


def _hoist_globals(function: ast.FunctionDef) -> None:
    """Python 2 let `global` follow the first use of the name."""
    declarations = [node for node in in_scope(function) if isinstance(node, ast.Global)]
    if declarations:
        names = [name for node in declarations for name in node.names]
        for node in declarations:
            node.__class__ = ast.Pass  # type: ignore[assignment]
        function.body.insert(trees.preamble_length(function.body), ast.Global(names))


class _Python2(trees.EarlyPython):
    lost_members = trees.EarlyPython.lost_members | frozenset(_LOST)

    def __init__(self, true_division: bool) -> None:
        self.true_division = true_division
        self.scopes: list[ast.AST] = []

    def _inside(self, node: ast.AST, visit: Any) -> Any:
        self.scopes.append(node)
        result = visit(node)
        self.scopes.pop()
        return result

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.FunctionDef:
        _leak_loop_variables(node)
        _hoist_globals(node)
        return self._inside(node, super().visit_FunctionDef)

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.ClassDef:
        self._inside(node, self.generic_visit)
        node.decorator_list.append(ast.copy_location(helper("old_class"), node))
        for statement in node.body:
            if _is_assigned(statement, "__metaclass__") and not node.keywords:
                node.keywords.append(ast.keyword("metaclass", statement.value))  # type: ignore[attr-defined]
        return node

    def visit_Global(self, node: ast.Global) -> ast.stmt:
        return node if self.scopes else ast.copy_location(ast.Pass(), node)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.stmt:
        if self.scopes and node.names[0].name == "*":
            statement = ast.Constant(ast.unparse(node))
            return ast.copy_location(ast.Expr(call("import_everything", node, statement)), node)
        return node

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.ExceptHandler:
        self.generic_visit(node)
        if node.name:  # Python 3 unbinds it at the end of the block
            kept = ast.Assign([ast.Name(node.name, ast.Store())], load("_caught"), lineno=node.lineno)
            node.body.insert(0, ast.copy_location(kept, node))
            node.name = "_caught"
        return node

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        return call("Bytes", node, node) if isinstance(node.value, bytes) else node

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.op, ast.Div) and not self.true_division:
            return call("divide", node, node.left, node.right)
        return node

    def _mangled(self, name: str) -> str:
        classes = [scope.name for scope in self.scopes if isinstance(scope, ast.ClassDef)]
        is_private = classes and name.startswith("__") and not name.endswith("__")
        return f"_{classes[-1].lstrip('_')}{name}" if is_private else name

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        self.generic_visit(node)
        if not isinstance(node.op, ast.Div) or self.true_division:
            return node
        target, new = node.target, node
        if isinstance(target, ast.Name):
            new = ast.Assign([target], call("divide_in_place", node, load(target.id), node.value))  # type: ignore[assignment]
        elif isinstance(target, ast.Attribute):
            name = ast.Constant(self._mangled(target.attr))
            new = ast.Expr(call("divide_attribute", node, target.value, name, node.value))  # type: ignore[assignment]
        else:
            key = ast.Subscript(helper("key"), target.slice, ast.Load())
            new = ast.Expr(call("divide_item", node, target.value, key, node.value))  # type: ignore[assignment]
        return ast.copy_location(new, node)

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        if len(node.ops) == 1 and type(node.ops[0]) in _ORDERINGS:
            return call(_ORDERINGS[type(node.ops[0])], node, node.left, node.comparators[0])
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
        self.generic_visit(node)
        if isinstance(node.func, ast.Attribute):
            if name in ("keys", "values", "items") and not node.args:
                return call("listed", node, node)
            if name in _CHANGED_METHODS:
                node.func = call("method", node.func, node.func.value, ast.Constant(name))
        if name == "BytesList":
            for keyword in node.keywords:
                keyword.value = call("all_as_bytes", node, keyword.value)
        return call("mixing", node, node) if name in _GIVE_BYTES else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        if node.attr == "value" and getattr(node.value, "attr", "") == "bytes_list" and isinstance(node.ctx, ast.Load):
            return call("BytesField", node, self.generic_visit(node))  # type: ignore[arg-type]
        return super().visit_Attribute(node)


def translate(tree: ast.Module, true_division: bool) -> ast.Module:
    _leak_loop_variables(tree)
    return _Python2(true_division or "division" in futures(tree)).visit(tree)
