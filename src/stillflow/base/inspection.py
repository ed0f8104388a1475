"""Looking at functions through their decorators, as libraries do with `tf_inspect` and `tf_decorator`."""

from __future__ import annotations

import functools
import inspect
import re
import sys
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

FullArgSpec = inspect.FullArgSpec


class ArgSpec(NamedTuple):
    args: list[str]
    varargs: str | None
    keywords: str | None
    defaults: tuple[Any, ...] | None


class TFDecorator:
    """Calls its target, and says what the target is."""

    def __init__(
        self, decorator_name: str, target: Any, decorator_doc: str = "", decorator_argspec: Any = None
    ) -> None:
        self.decorator_name, self.decorated_target = decorator_name, target
        self.decorator_doc, self.decorator_argspec = decorator_doc, decorator_argspec
        self.__name__, self.__doc__ = getattr(target, "__name__", ""), decorator_doc or target.__doc__ or ""

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self.decorated_target.__get__(instance, owner)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.decorated_target(*args, **kwargs)


def make_decorator(
    target: Any, decorator_func: Any, decorator_name: Any = None, decorator_doc: str = "", decorator_argspec: Any = None
) -> Any:
    """Mark `decorator_func` as standing for `target`."""
    name = decorator_name or inspect.stack(0)[1].function
    functools.update_wrapper(decorator_func, target)
    decorator_func._tf_decorator = TFDecorator(name, target, decorator_doc, decorator_argspec)
    decorator_func.__doc__ = decorator_func._tf_decorator.__doc__
    return decorator_func


def unwrap(maybe_tf_decorator: Any) -> tuple[list[TFDecorator], Any]:
    """The decorators from the outermost in, and the function beneath them."""
    decorators, target = [], maybe_tf_decorator
    while isinstance(found := getattr(target, "_tf_decorator", target), TFDecorator):
        decorators.append(found)
        target = found.decorated_target
    return decorators, target


def getfullargspec(obj: Any) -> Any:
    decorators, target = unwrap(obj)
    if given := next((x.decorator_argspec for x in decorators if x.decorator_argspec is not None), None):
        return given if len(given) > 4 else FullArgSpec._make([*given, [], None, {}])
    # Our own decorators are plain ones, where TensorFlow's were all marked.
    is_ours = inspect.isfunction(target) and target.__globals__["__name__"].startswith("stillflow.")
    if is_ours:  # and TensorFlow's functions had no annotations, which TensorFlow Probability compares too
        return inspect.getfullargspec(inspect.unwrap(target))._replace(annotations={})
    return inspect.getfullargspec(target)


def getargspec(obj: Any) -> ArgSpec:
    """Arguments that a `functools.partial` has made keyword-only are listed with the others."""
    full = getfullargspec(obj)
    if not isinstance(obj, functools.partial):
        return ArgSpec(*full[:4])
    defaults = (*(full.defaults or ()), *(full.kwonlydefaults or {}).values())
    return ArgSpec([*full.args, *full.kwonlyargs], full.varargs, full.varkw, defaults or None)


def fn_args(fn: Any) -> tuple[str, ...]:
    """The names of the arguments that a caller still has to give or may give."""
    bound = fn.keywords if isinstance(fn, functools.partial) else ()
    parameters = inspect.signature(fn).parameters.values()
    return tuple(x.name for x in parameters if x.kind not in (x.VAR_POSITIONAL, x.VAR_KEYWORD) and x.name not in bound)


def has_kwargs(fn: Any) -> bool:
    return any(x.kind is x.VAR_KEYWORD for x in inspect.signature(fn).parameters.values())


def get_func_name(func: Any) -> str:
    if inspect.ismethod(func):
        return f"{type(func.__self__).__name__}.{func.__name__}"
    return getattr(func, "__name__", str(type(func)))


def _on_target(function: Any) -> Callable[..., Any]:
    return functools.wraps(function)(lambda object, /, *args, **kwargs: function(unwrap(object)[1], *args, **kwargs))


getcallargs = _on_target(inspect.getcallargs)
getfile = _on_target(inspect.getfile)
getmro = _on_target(inspect.getmro)
getsource = _on_target(inspect.getsource)
getsourcefile = _on_target(inspect.getsourcefile)
getsourcelines = _on_target(inspect.getsourcelines)
isbuiltin = _on_target(inspect.isbuiltin)
isclass = _on_target(inspect.isclass)
isfunction = _on_target(inspect.isfunction)
ismethod = _on_target(inspect.ismethod)
ismodule = _on_target(inspect.ismodule)
isroutine = _on_target(inspect.isroutine)
isgeneratorfunction = _on_target(inspect.isgeneratorfunction)
currentframe, getdoc, getframeinfo = inspect.currentframe, inspect.getdoc, inspect.getframeinfo
getmembers, getmodule, stack = inspect.getmembers, inspect.getmodule, inspect.stack
isframe, isgenerator = inspect.isframe, inspect.isgenerator


def remove_undocumented(
    module_name: str, allowed_exception_list: Iterable[str] | None = None, doc_string_modules: Any = None
) -> None:
    """Delete a module's public names, except those that are listed, or marked `@@name` in a docstring."""
    module = sys.modules[module_name]
    kept = set(allowed_exception_list or ())
    for documented in doc_string_modules or [module]:
        kept.update(re.findall(r"^@@(\w+)$", documented.__doc__ or "", re.MULTILINE))
    for name in [name for name in vars(module) if name not in kept and not name.startswith("_")]:
        delattr(module, name)
