"""The cond branch or loop that is being built, and how values from outside get into it."""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import Any

from stillflow.base import nest, shapes
from stillflow.base.shapes import Dims
from stillflow.graph.building import raw
from stillflow.graph.defaults import get_default_graph
from stillflow.graph.operation import Operation
from stillflow.graph.registry import Op
from stillflow.graph.tensor import Tensor
from stillflow.ops.control import SWITCHES, is_constant_enter, keeping_ref


def loop_of(node: Operation) -> Any:
    """The innermost loop in which the node's outputs live, or None."""
    context = node._control_flow_context
    return context and context.loop


def encloses(outer: Context | None, inner: Context | None) -> bool:
    """Whether `inner` is `outer` or lies within it. None is the top level."""
    while inner is not outer and inner is not None:
        inner = inner.outer
    return inner is outer


def building_in(context: Context | None) -> AbstractContextManager[None]:
    """Add nodes to a context that has been left, free of the current control dependencies."""
    return get_default_graph()._scopes.changed(context=context, controls=())


class Context:
    """A region whose nodes run only when it does. An instance of this base class leaves nodes as they are wired."""

    pivot: Any = None
    """A tensor that is live exactly when the region runs, for nodes with no other tie to it."""

    def __init__(self, name: str, outer: Context | None) -> None:
        self.name, self.outer = name, outer
        self.loop: Any = outer and outer.loop
        self.captured: dict[Tensor, Tensor] = {}

    def entered(self) -> AbstractContextManager[None]:
        return get_default_graph()._scopes.changed(context=self)

    def admit(self, node: Operation) -> None:
        """Make a new node part of the region."""

    def gate(self, tensor: Tensor) -> Tensor:
        """Bring a tensor of the enclosing context in."""
        raise NotImplementedError

    def capture(self, tensor: Tensor) -> Tensor:
        """The tensor that stands for `tensor` inside the region."""
        if tensor in self.captured:
            return self.captured[tensor]
        if encloses(self, tensor.op._control_flow_context):
            return tensor
        if recorder := self.recorder_of(tensor):
            result = self.capture(recorder.recall(tensor))
        else:
            outside = tensor if self.outer is None else self.outer.capture(tensor)
            if outside not in self.captured:
                with building_in(UNMANAGED):
                    self.captured[outside] = self.claim(self.gate(outside))
            result = self.captured[outside]
        self.captured[tensor] = result
        return result

    def capture_all(self, value: Any) -> Any:
        return nest.map_structure(self.capture, value, expand_composites=True)

    def claim(self, tensor: Tensor) -> Tensor:
        tensor.op._control_flow_context, tensor.op._fetchable = self, False
        return tensor

    def recorder_of(self, tensor: Tensor) -> Any:
        """The gradient loop around this context that undoes the loop in which `tensor` lives."""
        source, loop = loop_of(tensor.op), self.loop
        while source is not None and loop is not None:
            if loop.forward is source:
                return loop
            loop = loop.outer and loop.outer.loop
        return None

    def home_of_query(self, kind: type[Op], inputs: list[Tensor]) -> Context | None:
        """Where to ask for a forward tensor's shape, so that a gradient loop need not keep the whole tensor."""
        if kind.schema().name in ("Shape", "Size", "Rank") and self.recorder_of(inputs[0]):
            return inputs[0].op._control_flow_context
        return None

    def check_use(self, tensor: Tensor, node: Operation, user: Context | None) -> None:
        """Refuse one of this region's tensors as an input to a node outside its loop."""
        if user is not UNMANAGED and not encloses(self.loop, user) and not (user and user.recorder_of(tensor)):
            source, is_in_another = tensor.op.name, user is not None and user.loop is not None
            reason = "they are in different while loops" if is_in_another else f"{source!r} is in a while loop"
            raise ValueError(
                f"Cannot use {source!r} as input to {node.name!r} because {reason}. Only the results of the loop "
                f"{self.loop.name!r} can be used outside it."
            )

    def _take(self, node: Operation) -> list[Operation]:
        """Route the node's inputs in. Returns the control inputs that it loses because they lie outside its loop."""
        node._control_flow_context, node._fetchable = self, False
        before = node.graph._last_id
        node._inputs = [self.capture(tensor) for tensor in node._inputs]
        outside = [control for control in node._control_inputs if loop_of(control) is not self.loop]
        # TF: a value that this node is the first to bring into a loop waits for them in its place.
        for gate in (tensor.op for tensor in node._inputs) if outside else ():
            while gate._id > before and (gate.type in SWITCHES or is_constant_enter(gate)):
                if is_constant_enter(gate):
                    source = loop_of(gate._inputs[0].op)
                    gate._add_control_inputs(control for control in outside if loop_of(control) is source)
                gate = gate._inputs[0].op
        node._control_inputs = [control for control in node._control_inputs if control not in outside]
        return outside


UNMANAGED = Context("", None)


class CondContext(Context):
    """One branch of a cond: the part that runs when `pred` equals `branch`."""

    def __init__(self, name: str, outer: Context | None, pred: Tensor, pivot: Tensor, branch: int) -> None:
        super().__init__(name, outer)
        self.pred, self.pivot, self.branch = pred, self.claim(pivot), branch

    def gate(self, tensor: Tensor) -> Tensor:
        gated = keeping_ref("Switch", tensor, self.pred, name="Switch")[self.branch]
        gated.op.device = tensor.op.device or gated.op.device  # a value moves only if the branch is taken
        return gated

    def admit(self, node: Operation) -> None:
        self._take(node)
        if not node._inputs and not any(control._control_flow_context is self for control in node._control_inputs):
            node._control_inputs.append(self.pivot.op)


class LoopVariable:
    """One value that a loop carries. Its nodes are made in stages, because the loop's test needs all the Merges."""

    def __init__(self, loop: WhileContext, initial: Tensor, invariant: Dims, keep_ref: bool = False) -> None:
        self.loop = loop
        self._prefix = "Ref" if keep_ref and initial.dtype._is_ref_dtype else ""
        with get_default_graph()._scopes.changed(context=loop.outer):
            self.enter = loop.claim(getattr(raw, f"{self._prefix}Enter")(initial, **loop.enter_attrs()))
        self.enter._dims = invariant

    def _build(self, op_type: str, *inputs: Any) -> Any:
        with UNMANAGED.entered():
            return getattr(raw, self._prefix + op_type)(*inputs)

    def start(self) -> Tensor:
        """The value at the top of each iteration."""
        self.merge = self.loop.claim(self._build("Merge", [self.enter, self.enter])[0])
        return self.merge

    def split(self) -> None:
        self.leaving, self.staying = self._build("Switch", self.merge, self.loop.condition)
        self.loop.claim(self.staying)

    def inside(self) -> Tensor:
        """The value in the body."""
        return self.loop.claim(self._build("Identity", self.staying))

    def close(self, following: Tensor) -> None:
        with self.loop.entered():
            keeps_ref = self._prefix and following.dtype._is_ref_dtype
            self.following = (raw.RefNextIteration if keeps_ref else raw.NextIteration)(following)
        self.merge.op._update_input(1, self.following)

    def result(self) -> Tensor:
        result = self._build("Exit", self.leaving)
        result.op._control_flow_context, result.op._fetchable = self.loop.outer, self.loop.outer is None
        self.loop.exits.append(result)
        return result


class WhileContext(Context):
    """A loop: its test and its body."""

    forward: Any = None
    """The loop whose gradient this one computes."""
    is_backward = False
    condition: Any = None
    test_pivot: Any = None
    maximum_iterations: Any = None

    def __init__(
        self,
        name: str,
        outer: Context | None,
        parallel_iterations: int = 10,
        back_prop: bool = True,
        swap_memory: bool = False,
    ) -> None:
        super().__init__(name, outer)
        self.loop = self
        self.parallel_iterations, self.back_prop, self.swap_memory = parallel_iterations, back_prop, swap_memory
        self.exits: list[Tensor] = []
        self.entry_controls: list[Operation] = []
        self.early_reads: list[Operation] = []  # made for the gradient, but run before the loop

    def enter_attrs(self) -> dict[str, Any]:
        return {"frame_name": self.name, "parallel_iterations": self.parallel_iterations}

    def gate(self, tensor: Tensor) -> Tensor:
        entered = keeping_ref("Enter", tensor, is_constant=True, **self.enter_attrs())
        entered.op._control_inputs = list(self.entry_controls)
        entered.graph.prevent_feeding(entered)
        return entered

    def admit(self, node: Operation) -> None:
        outside = self._take(node)
        if not node._control_inputs and all(is_constant_enter(tensor.op) for tensor in node._inputs):
            node._control_inputs.append((self.test_pivot if self.pivot is None else self.pivot).op)
        # TF: a dependency from outside comes in as one of its outputs, and is dropped if it has none.
        with building_in(self):
            node._control_inputs += [raw.Identity(x.outputs[0]).op for x in outside if x.outputs]

    def add_variable(self, initial: Tensor, invariant: Dims) -> tuple[LoopVariable, Tensor]:
        """One more variable for a loop whose test exists, and its value in the body."""
        variable = LoopVariable(self, initial, invariant)
        variable.start()
        variable.split()
        return variable, variable.inside()


def keeps_invariant(dims: Dims, invariant: Dims) -> bool:
    return shapes.relax(dims, invariant) == invariant
