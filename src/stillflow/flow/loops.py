"""while_loop."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from stillflow.base import dtypes, nest, shapes
from stillflow.base.shapes import Dims, TensorShape, describe
from stillflow.flow.contexts import LoopVariable, WhileContext, keeps_invariant, loop_of
from stillflow.flow.tensor_array import TensorArray
from stillflow.graph.building import raw
from stillflow.graph.composites import IndexedSlices, SparseTensor
from stillflow.graph.conversion import constant, convert
from stillflow.graph.defaults import get_default_graph, name_scope
from stillflow.graph.keys import GraphKeys
from stillflow.graph.tensor import Tensor, TensorLike


def _carried(leaf: Any) -> Any:
    return leaf.flow if isinstance(leaf, TensorArray) else leaf if isinstance(leaf, nest.Composite) else convert(leaf)


def _invariants(value: Any, given: Any) -> list[Dims]:
    """The shape that each of the value's tensors must keep."""
    if hasattr(given, "value_type"):
        if not isinstance(value, given.value_type) or value.dtype.base_dtype is not given.dtype:
            raise TypeError(f"The invariant {given!r} is for another kind of value than {value!r}")
        given = TensorShape([given.shape.ndims]) if isinstance(value, SparseTensor) else given.shape
    if given is not None and not isinstance(given, TensorShape):
        raise TypeError(f"Each shape invariant must be a TensorShape or a TensorSpec, not {given!r}")
    if isinstance(value, SparseTensor):
        if given is not None and not given.is_compatible_with(value.dense_shape.shape):
            raise ValueError(
                f"The invariant {given} is not compatible with a dense_shape of {value.dense_shape.shape}."
            )
        rank = value.dense_shape.shape[0].value if given is None else given[0].value
        return [(None, rank), (None,), (rank,)]
    if isinstance(value, IndexedSlices):
        dims = value.values._dims if given is None else given._sizes
        return [dims, (dims[0] if dims else None,), *[x._dims for x in value._components()[2:]]]
    if given is not None and not keeps_invariant(value._dims, given._sizes):
        raise ValueError(f"The invariant {given} is not compatible with {value.name}, which enters as {value.shape}.")
    return [value._dims if given is None else given._sizes]


def _rebuilt(structure: Any, values: list[Any], tensors: list[Tensor]) -> Any:
    """`structure`, whose leaves were carried as `values`, with these tensors in their place."""
    pairs = zip(nest.flatten(structure), nest.pack_sequence_as(values, tensors, expand_composites=True))
    return nest.pack_sequence_as(
        structure, [x._with_flow(new) if isinstance(x, TensorArray) else new for x, new in pairs]
    )


def _close(variable: LoopVariable, following: Tensor) -> None:
    initial, invariant = variable.enter.op.inputs[0], variable.merge._dims
    if following.dtype.base_dtype is not initial.dtype.base_dtype:
        raise ValueError(f"{initial.name!r} enters the loop as {initial.dtype.name}, but the body gives {following!r}.")
    if not keeps_invariant(following._dims, invariant):
        raise ValueError(
            f"Input tensor {initial.name!r} enters the loop with shape {describe(invariant)}, but has shape "
            f"{following.shape} after one iteration. If it is meant to vary, say so in `shape_invariants`."
        )
    variable.close(following)


def _build(loop: WhileContext, cond: Any, body: Any, loop_vars: Any, shape_invariants: Any) -> Any:
    leaves = nest.flatten(loop_vars)
    values = [_carried(leaf) for leaf in leaves]
    given = [None] * len(leaves) if shape_invariants is None else nest.flatten(shape_invariants)
    given = [None if isinstance(leaf, TensorArray) else shape for leaf, shape in zip(leaves, given)]
    invariants = [dims for value, shape in zip(values, given) for dims in _invariants(value, shape)]
    initial = nest.flatten(values, expand_composites=True)
    controls = [node for block in get_default_graph()._scopes.controls for node in block.inputs]
    loop.entry_controls = [node for node in controls if loop_of(node) is (loop.outer and loop.outer.loop)]
    variables = [LoopVariable(loop, x, dims, keep_ref=shape_invariants is None) for x, dims in zip(initial, invariants)]
    with loop.entered():
        merges = [variable.start() for variable in variables]
        loop.test_pivot = merges[0]
        loop.condition = raw.LoopCond(convert(cond(*_rebuilt(loop_vars, values, merges)), dtypes.bool), name="LoopCond")
        loop.condition.op.inputs[0].shape.assert_has_rank(0)
        for variable in variables:
            variable.split()
        inside = [variable.inside() for variable in variables]
        loop.pivot = inside[0]
        arguments = _rebuilt(loop_vars, values, inside)
        result = body(*arguments)
        result = result if nest.is_sequence(result) else [result]
        nest.assert_same_structure(list(arguments), list(result))
        following = nest.flatten([_carried(leaf) for leaf in nest.flatten(result)], expand_composites=True)
        if len(following) != len(variables):
            raise ValueError(f"The body must return the same kinds of value as loop_vars: {loop_vars} and {result}")
    for variable, tensor in zip(variables, following):
        _close(variable, tensor)
    return _rebuilt(result, values, [variable.result() for variable in variables])


def _run_now(cond: Any, body: Any, loop_vars: Any) -> Any:
    def converted(values: Any) -> Any:
        return nest.map_structure(lambda x: x if isinstance(x, TensorArray) else _carried(x), values)

    values = converted(loop_vars)
    while convert(cond(*values)):
        result = body(*values)
        result = result if nest.is_sequence(result) and len(result) == len(values) else [result]
        nest.assert_same_structure(list(values), list(result), check_types=False)
        values = converted(result)
    return values


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
    maximum_iterations: TensorLike = None,
    return_same_structure: bool = False,
) -> Any:
    """Apply `body` to `loop_vars` for as long as `cond` holds of them.

    `parallel_iterations` and `swap_memory` have no effect: iterations run one after another.
    """
    if not callable(cond) or not callable(body):
        raise TypeError("cond and body must be callable.")
    if not isinstance(parallel_iterations, int) or parallel_iterations < 1:
        raise TypeError("parallel_iterations must be a positive integer.")
    if not nest.is_sequence(loop_vars):
        raise TypeError(f"loop_vars must be a list or tuple, not {loop_vars!r}")
    if not loop_vars:
        raise ValueError("No loop variables provided")
    if shape_invariants is not None:
        nest.assert_same_structure(loop_vars, shape_invariants, check_types=False)
    with name_scope(name, "while", loop_vars):
        limit = None
        if maximum_iterations is not None:
            limit = convert(maximum_iterations, name="maximum_iterations")
            if limit._dims != ():
                raise ValueError(f"maximum_iterations must be a scalar, saw shape: {limit.shape}")
            single, test, step = len(loop_vars) == 1 and not return_same_structure, cond, body
            counter = constant(0, limit.dtype, name="iteration_counter")
            loop_vars = (counter, loop_vars[0] if single else loop_vars)
            if shape_invariants is not None:
                shape_invariants = (shapes.scalar(), shape_invariants[0] if single else shape_invariants)
            cond = lambda i, rest: raw.LogicalAnd(i < limit, test(rest) if single else test(*rest))  # noqa: E731
            body = lambda i, rest: (i + 1, step(rest) if single else step(*rest))  # noqa: E731
        graph = get_default_graph()
        if graph.is_eager:
            result = _run_now(cond, body, loop_vars)
            return (
                result[1]
                if limit is not None
                else result[0]
                if len(result) == 1 and not return_same_structure
                else result
            )
        loop = WhileContext(
            graph.unique_name("while_context"), graph._scopes.context, parallel_iterations, back_prop, swap_memory
        )
        loop.maximum_iterations = limit
        if loop.outer is None and not graph.building_function:
            graph.add_to_collection(GraphKeys.WHILE_CONTEXT, loop)
        result = _build(loop, cond, body, loop_vars, shape_invariants)
        if limit is not None:
            return result[1]
        return (
            result[0]
            if len(nest.flatten(result, expand_composites=True)) == 1 and not return_same_structure
            else result
        )
