"""What a file's own text shows about its dialect of Python."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator

PYTHON_2, PYTHON_3, RATHER_3, NEITHER = "2", "3", "rather 3", ""
Sign = tuple[str, str]
"""One of those four, and the reason for it."""

_OLD_NAMES = {"xrange", "unicode", "basestring", "raw_input", "unichr", "long", "execfile", "reduce", "StandardError"}
_OLD_NAMES |= {"cmp", "reload"}
_OLD_METHODS = {"iteritems", "itervalues", "iterkeys", "has_key", "viewitems", "viewkeys", "viewvalues"}
_OLD_MODULES = {"cPickle", "cStringIO", "StringIO", "Queue", "urllib2", "urlparse", "ConfigParser", "Tkinter"}
_OLD_MODULES |= {"__builtin__", "httplib", "copy_reg", "HTMLParser", "SocketServer", "BaseHTTPServer"}
_OLD_MEMBERS = {"sys.maxint", "sys.setdefaultencoding", "string.letters", "string.maketrans", "string.lowercase"}
_OLD_MEMBERS |= {f"itertools.{name}" for name in ("izip", "imap", "ifilter", "izip_longest")}
_NEW_MODULES = {"queue", "urllib.request", "urllib.parse", "configparser", "tkinter", "_pickle", "asyncio"}
_NEW_MODULES |= {"dataclasses", "collections.abc", "pathlib", "typing", "statistics"}
_NEW_NODES = (ast.JoinedStr, ast.AnnAssign, ast.Nonlocal, ast.YieldFrom, ast.AsyncFunctionDef, ast.NamedExpr)
_NEW_NODES += (ast.Match,)  # type: ignore[assignment]
_VERSION_TEST = re.compile(r"version|PY[23]|py[23]|python_?[23]|hasattr|dir\(|VERSION")


def parse(text: str, path: str = "<unknown>") -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return compile(text, path, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)  # type: ignore[return-value]


def is_trial(node: ast.Try) -> bool:
    """Whether the statement tries a name that may not exist."""
    caught = " ".join(ast.unparse(handler.type) if handler.type else "Exception" for handler in node.handlers)
    only_names = all(isinstance(line, ast.Assign | ast.Import | ast.ImportFrom) for line in node.body)
    is_small = only_names or (len(node.body) == 1 and not hasattr(node.body[0], "body"))
    return bool(re.search("Import|Module|NameError|AttributeError", caught)) or (is_small and "Exception" in caught)


def nodes(tree: ast.AST) -> Iterator[tuple[ast.AST, bool]]:
    """Each node, and whether it stands where a program provides for several dialects or releases."""
    pending = [(tree, False)]
    while pending:
        node, guarded = pending.pop()
        yield node, guarded
        if isinstance(node, ast.Try):
            guarded |= is_trial(node)
        elif isinstance(node, ast.If | ast.IfExp):
            guarded |= bool(_VERSION_TEST.search(ast.unparse(node.test)))
        pending.extend((child, guarded) for child in reversed(list(ast.iter_child_nodes(node))))


def _bound_name(node: ast.AST) -> str | None:
    match node:
        case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name) | ast.FunctionDef(name) | ast.ClassDef(name):
            return name
        case ast.alias(name, asname):
            return asname or name
    return None


def _called(node: ast.AST) -> str:
    function = node.func if isinstance(node, ast.Call) else None
    return getattr(function, "id", None) or getattr(function, "attr", "")


def _is_text_file(node: ast.AST) -> bool:
    match node:
        case ast.Call(ast.Name("open"), [_], []):
            return True
        case ast.Call(ast.Name("open"), [_, ast.Constant(str(mode))]):
            return "b" not in mode
    return False


def _is_pickling(node: ast.AST) -> bool:
    match node:
        case ast.Call(ast.Attribute(ast.Name("pickle" | "pkl" | "cPickle"), "load" | "dump"), [*_, _]):
            return True
    return False


def _is_lazy_today(node: ast.AST, bound: set[str], names: tuple[str, ...]) -> bool:
    match node:
        case ast.Call(ast.Name(name)):
            return name in names and name not in bound
    return False


def _imported(node: ast.AST) -> list[str]:
    match node:
        case ast.Import(names):
            return [alias.name for alias in names]
        case ast.ImportFrom(str(module), names, 0):
            return [module, *(f"{module}.{alias.name}" for alias in names)]
    return []


def _old_idiom(node: ast.AST, bound: set[str]) -> str | None:
    match node:
        case ast.Call(ast.Name("file")) if "file" not in bound and "*" not in bound:
            return "calls file()"
        case ast.Name(name, ast.Load()) if name in _OLD_NAMES and name not in bound:
            return f"uses {name}" if "*" not in bound or name in ("xrange", "raw_input") else None
        case ast.Call(ast.Attribute(_, name), arguments) if name in _OLD_METHODS and name not in bound:
            return f"calls {name}()" if len(arguments) == (name == "has_key") else None
        case ast.Attribute(ast.Name(module), name) if f"{module}.{name}" in _OLD_MEMBERS:
            return f"uses {module}.{name}"
        case ast.Import() | ast.ImportFrom():
            return next((f"imports {name}" for name in _imported(node) if name in _OLD_MODULES | _OLD_MEMBERS), None)
        case ast.BinOp(ast.Name("print"), ast.RShift()) | ast.BinOp(ast.Call(ast.Name("print")), ast.Mod()):
            return "has a print statement"
        case ast.Subscript(ast.Name("print")):
            return "has a print statement"
        case ast.Call(args=[*_, last]) if _is_pickling(node) and _is_text_file(last):
            return "opens a pickle as text"
        case ast.With([ast.withitem(file, ast.Name(name))], body) if _is_text_file(file):
            calls = [inner for line in body for inner in ast.walk(line) if _is_pickling(inner)]
            used = any(getattr(call.args[-1], "id", "") == name for call in calls)  # type: ignore[attr-defined]
            return "opens a pickle as text" if used else None
        case ast.Subscript(value) if _is_lazy_today(value, bound, ("map", "zip", "filter")):
            return f"indexes the result of {_called(value)}()"
        case ast.BinOp(left, ast.Add(), right):
            lazy = [side for side in (left, right) if _is_lazy_today(side, bound, ("map", "zip", "range"))]
            lists = [side for side in (left, right) if isinstance(side, ast.List | ast.ListComp)]
            return f"adds a list to {_called(lazy[0])}()" if lazy and len(lazy) + len(lists) == 2 else None
        case ast.Call(keywords=keywords) if _called(node) in ("sorted", "sort"):
            return "sorts with cmp" if any(keyword.arg == "cmp" for keyword in keywords) else None
    return None


def _new_syntax(node: ast.AST, future_print: bool) -> str | None:
    match node:
        case ast.Call(ast.Name("print"), arguments, keywords) if not future_print:
            starred = any(isinstance(argument, ast.Starred) for argument in arguments)
            return "calls print as a function" if keywords or starred else None
        case ast.Call(ast.Name("super"), []):
            return "calls super() with no arguments"
        case ast.FunctionDef(returns=ast.expr()) | ast.arg(annotation=ast.expr()):
            return "has annotations"
        case ast.BinOp(op=ast.MatMult()):
            return "uses @"
        case ast.Tuple(items) | ast.List(items) if any(isinstance(item, ast.Starred) for item in items):
            return "has Python 3 syntax"
        case ast.Dict(keys) if None in keys:
            return "has Python 3 syntax"
        case ast.Raise(cause=ast.expr()) | ast.ClassDef(keywords=[_, *_]):
            return "has Python 3 syntax"
    is_new = isinstance(node, _NEW_NODES) or (isinstance(node, ast.FunctionDef) and bool(node.args.kwonlyargs))
    return "has Python 3 syntax" if is_new else None


def _new_idiom(node: ast.AST, future_print: bool) -> str | None:
    match node:
        case ast.Call(ast.Name("print"), [] | [_, _, *_]) if not future_print:
            return "calls print as a function"
        case ast.Call(ast.Name("open"), _, keywords) if any(keyword.arg == "encoding" for keyword in keywords):
            return "gives open() an encoding"
        case ast.keyword("exist_ok"):
            return "passes exist_ok"
    return next((f"imports {name}" for name in _imported(node) if name in _NEW_MODULES), None)


def _in_tree(tree: ast.Module) -> Sign:
    everything = list(nodes(tree))
    bound = {name for node, _ in everything if (name := _bound_name(node))}
    future_print = "print_function" in bound
    found: dict[str, str] = {}
    for node, guarded in everything:
        where = f"line {getattr(node, 'lineno', 1)}"
        if reason := _new_syntax(node, future_print):
            return PYTHON_3, f"{where} {reason}"
        if reason := _old_idiom(node, bound):
            found.setdefault(
                *((RATHER_3, f"{where} provides for both") if guarded else (PYTHON_2, f"{where} {reason}"))
            )
        elif reason := _new_idiom(node, future_print):
            found.setdefault(RATHER_3, f"{where} {reason}")
    return next(((kind, found[kind]) for kind in (PYTHON_2, RATHER_3) if kind in found), (NEITHER, ""))


def sign(text: str) -> Sign:
    """Raises SyntaxError if the text is in neither dialect."""
    try:
        tree = parse(text)
    except (SyntaxError, ValueError) as error:
        from stillflow.launch.python2 import grammar

        renamed = grammar.parse_with_old_names(text)
        if renamed is None:
            grammar.parse(text, "<unknown>")
            return PYTHON_2, f"line {getattr(error, 'lineno', 1)} has Python 2 syntax"
        tree = renamed
    kind, reason = _in_tree(tree)
    shebang = re.match(r"#!.*python([23])", text)
    if shebang and kind != PYTHON_3 and not (kind == PYTHON_2 and shebang[1] == "2"):
        return shebang[1], f"line 1 names python{shebang[1]}"
    return kind, reason
