"""The layer as Keras has it: it makes its variables itself, under a name scope, when it is first called."""

from __future__ import annotations

import collections
import functools
import re
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar

import numpy as np

from stillflow.base import dtypes, nest
from stillflow.base.dtypes import DType
from stillflow.base.shapes import as_shape
from stillflow.graph.conversion import constant, convert, is_tensor
from stillflow.graph.defaults import get_default_graph, init_scope, name_scope
from stillflow.graph.operation import Operation
from stillflow.lib.layers import identifiers
from stillflow.lib.layers.input_spec import assert_input_compatibility
from stillflow.ops.casts import cast
from stillflow.ops.reshaping import shape as shape_of
from stillflow.state.initializers import GlorotUniform, Zeros
from stillflow.state.partitions import PartitionedVariable
from stillflow.state.variables import Variable, VariableAggregation, VariableSynchronization

_OPTIONS = {"input_shape", "batch_input_shape", "batch_size", "weights", "activity_regularizer", "autocast"}
_name_counts: weakref.WeakKeyDictionary[Any, collections.Counter[str]] = weakref.WeakKeyDictionary()


def default_name(cls: type) -> str:
    """`BasicLSTMCell` is `basic_lstm_cell`, and `Conv2D` is `conv2d`."""
    name = re.sub("([a-z])([A-Z])", r"\1_\2", re.sub("(.)([A-Z][a-z0-9]+)", r"\1_\2", cls.__name__)).lower()
    return f"private{name}" if name[0] == "_" else name


def numbered_name(name: str, zero_based: bool = True) -> str:
    """`name`, with the number of layers that have asked for it in this graph."""
    counts = _name_counts.setdefault(get_default_graph(), collections.Counter())
    counts[name] += 1
    number = counts[name] - zero_based
    return f"{name}_{number}" if number else name


def _held(value: Any) -> Iterator[Any]:
    """The layers and variables in an attribute's value."""
    if isinstance(value, Layer | Variable):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _held(item)


def _depends_on(result: Any, inputs: Any) -> bool:
    sources = {x.op for x in nest.flatten(inputs) if is_tensor(x)}
    pending = [result if isinstance(result, Operation) else result.op]
    seen = set(pending)
    while pending and seen.isdisjoint(sources):
        node = pending.pop()
        earlier = {x.op for x in node.inputs}.union(node.control_inputs) - seen
        seen |= earlier
        pending += earlier
    return not seen.isdisjoint(sources)


class Layer:
    """A subclass makes its variables in `build` and uses them in `call`.

    Layers and variables that its attributes hold, also in lists and dicts, count as its own.
    """

    _config_fields: ClassVar[tuple[str, ...]] = ()
    """Attributes that `get_config` gives under their own names."""

    def __init__(
        self, trainable: bool = True, name: Any = None, dtype: Any = None, dynamic: bool = False, **kwargs: Any
    ) -> None:
        """`autocast` has no effect, and a `dynamic` layer needs eager execution."""
        if unknown := sorted(set(kwargs) - _OPTIONS):
            raise TypeError(f"Keyword argument not understood by {type(self).__name__}: {', '.join(unknown)}")
        if dynamic:
            raise NotImplementedError("A dynamic layer needs eager execution, which stillflow does not have.")
        self._trainable, self._dtype = trainable, None if dtype is None else dtypes.as_dtype(dtype).base_dtype.name
        self.built = self.stateful = self.supports_masking = False
        self.input_spec: Any = None
        self._trainable_weights: list[Any] = []
        self._non_trainable_weights: list[Any] = []
        self._updates: list[Any] = []
        self._losses: list[Any] = []
        self._callable_losses: list[Callable[[], Any]] = []
        self._call_inputs: list[Any] = []
        self._activity_regularizer, self._initial_weights = kwargs.get("activity_regularizer"), kwargs.get("weights")
        if "batch_input_shape" in kwargs:
            self._batch_input_shape = tuple(kwargs["batch_input_shape"])
        elif "input_shape" in kwargs:
            self._batch_input_shape = (kwargs.get("batch_size"), *kwargs["input_shape"])
        self._init_set_name(name)

    def _init_set_name(self, name: Any) -> None:
        self._name = name or numbered_name(default_name(type(self)))

    @property
    def name(self) -> str:
        return self._name

    @property
    def dtype(self) -> Any:
        """The name of the variables' dtype. Unless it was given, it is that of the first input."""
        return self._dtype

    @property
    def dynamic(self) -> bool:
        return False

    @property
    def trainable(self) -> bool:
        return self._trainable

    @trainable.setter
    def trainable(self, value: bool) -> None:
        for layer in self._family():
            layer._trainable = value

    @property
    def activity_regularizer(self) -> Any:
        return self._activity_regularizer

    @activity_regularizer.setter
    def activity_regularizer(self, regularizer: Any) -> None:
        self._activity_regularizer = regularizer

    def build(self, input_shape: Any) -> None:
        self.built = True

    def call(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        return inputs

    def _name_scope(self) -> str:
        return self.name

    def _maybe_build(self, inputs: Any) -> None:
        if not self.built:
            tensors = nest.flatten(inputs)
            if self._dtype is None and tensors and is_tensor(tensors[0]):
                self._dtype = tensors[0].dtype.base_dtype.name
            have_shapes = all(hasattr(x, "shape") for x in tensors)
            self.build(nest.map_structure(lambda x: x.shape, inputs) if have_shapes else None)
            self.built = True

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        if "_call_inputs" not in vars(self):
            raise AttributeError(f"{type(self).__name__}.__init__ must call the __init__ of its base class.")
        plain = np.ndarray | float | int
        if any(isinstance(x, plain) for x in nest.flatten(inputs)):
            inputs = nest.map_structure(lambda x: convert(x) if isinstance(x, plain) else x, inputs)
        assert_input_compatibility(self.input_spec, inputs, self.name)
        with name_scope(self._name_scope()):
            self._maybe_build(inputs)
            self._call_inputs.append(inputs)
            outputs = self.call(inputs, *args, **kwargs)
            if outputs is None:
                raise ValueError(f"The `call` of the layer {self.name} must return tensors, not None.")
            self._regularize_activity(outputs)
        if self._initial_weights is not None:
            self._start_from(self._initial_weights)
        return outputs

    def apply(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        return self.__call__(inputs, *args, **kwargs)

    def _start_from(self, values: Sequence[Any]) -> None:
        """Make the variables' initializers give these values."""
        self._initial_weights = None
        for variable, value in self._paired_with_weights(values):
            with init_scope():
                variable._initial_value = constant(value, variable.dtype.base_dtype)
            variable.initializer._update_input(1, variable._initial_value)

    def _regularize_activity(self, outputs: Any) -> None:
        if self._activity_regularizer:
            with name_scope("ActivityRegularizer"):
                for output in nest.flatten(outputs):
                    loss = self._activity_regularizer(output)
                    self.add_loss(loss / cast(shape_of(output)[0], loss.dtype))

    def add_weight(
        self,
        name: str | None = None,
        shape: Any = None,
        dtype: Any = None,
        initializer: Any = None,
        regularizer: Any = None,
        trainable: bool | None = None,
        constraint: Any = None,
        partitioner: Any = None,
        use_resource: bool | None = None,
        synchronization: Any = VariableSynchronization.AUTO,
        aggregation: Any = VariableAggregation.NONE,
        getter: Callable[..., Any] | None = None,
        collections: Any = None,
    ) -> Any:
        """A new variable of the layer's. `getter`, if given, makes it, and takes `tf.get_variable`'s arguments."""
        dtype = dtypes.as_dtype(dtype or self.dtype or dtypes.float32).base_dtype
        self._dtype = self._dtype or dtype.name
        if synchronization is VariableSynchronization.ON_READ and trainable:
            raise ValueError("A variable that is synchronized on read cannot be trainable.")
        trainable = synchronization is not VariableSynchronization.ON_READ if trainable is None else trainable
        initializer = identifiers.initializer(initializer) or (GlorotUniform() if dtype.is_floating else Zeros())
        variable = (getter or _new_variable)(
            name=name,
            shape=() if shape is None else shape,
            dtype=dtype,
            initializer=initializer,
            trainable=trainable and self.trainable,
            constraint=identifiers.constraint(constraint),
            partitioner=partitioner,
            use_resource=use_resource,
            collections=collections,
            synchronization=synchronization,
            aggregation=aggregation,
        )
        if regularizer := identifiers.regularizer(regularizer):
            self._regularize_weight(variable.name.partition(":")[0], variable, regularizer)
        (self._trainable_weights if trainable else self._non_trainable_weights).append(variable)
        vars(self).setdefault("_weights_by_name", {})[name or variable.name] = variable  # for tf.train.Checkpoint
        return variable

    def add_variable(self, *args: Any, **kwargs: Any) -> Any:
        return self.add_weight(*args, **kwargs)

    def _regularize_weight(self, name: str, variable: Any, regularizer: Callable[[Any], Any]) -> None:
        def penalty(part: Any) -> Any:
            with name_scope(f"{name}/Regularizer"):
                return regularizer(part)

        for part in variable if isinstance(variable, PartitionedVariable) else [variable]:
            self.add_loss(functools.partial(penalty, part))

    def add_loss(self, losses: Any, inputs: Any = None) -> None:
        """Tensors, or functions that give one. Whether a loss depends on `inputs` is read from the graph."""
        for loss in nest.flatten(losses):
            if callable(loss):
                self._callable_losses.append(loss)
            elif loss is not None:
                self._losses.append(loss if is_tensor(loss) else convert(loss, dtypes.float32))

    def add_update(self, updates: Any, inputs: Any = None) -> None:
        """Ops that must run with each training step, or functions that give one."""
        for update in nest.flatten(updates):
            update = update() if callable(update) else update
            self._updates.append(
                update if isinstance(update, Operation) else getattr(update, "op", None) or convert(update)
            )

    def _members(self) -> list[Any]:
        own = (
            "_weights_by_name",
            "_trainable_weights",
            "_non_trainable_weights",
            "_call_inputs",
            "_losses",
            "_updates",
        )
        return list(dict.fromkeys(x for key, value in vars(self).items() if key not in own for x in _held(value)))

    @property
    def _layers(self) -> list[Layer]:
        return [x for x in self._members() if isinstance(x, Layer) and "_call_inputs" in vars(x)]

    def _family(self, enters: Callable[[Layer], Any] = lambda layer: True) -> list[Layer]:
        """This layer and those within it, each once. A layer that `enters` refuses is left out with all of its own."""
        found: dict[Layer, None] = {}
        pending = [self]
        while pending:
            if (layer := pending.pop()) not in found and enters(layer):
                found[layer] = None
                pending += reversed(layer._layers)
        return list(found)

    def _own_weights(self, trainable: bool) -> list[Any]:
        added = [vars(self).get(key, []) for key in ("_non_trainable_weights", "_trainable_weights")]
        listed = {*added[0], *added[1]}
        held = [x for x in self._members() if isinstance(x, Variable) and x not in listed]
        return added[trainable] + [x for x in held if bool(x.trainable) == trainable]

    @property
    def trainable_weights(self) -> list[Any]:
        layers = self._family(lambda layer: layer.trainable)
        return list(dict.fromkeys(x for layer in layers for x in layer._own_weights(True)))

    @property
    def non_trainable_weights(self) -> list[Any]:
        trained = set(self.trainable_weights)
        found = (x for layer in self._family() for kind in (True, False) for x in layer._own_weights(kind))
        return list(dict.fromkeys(x for x in found if x not in trained))

    @property
    def weights(self) -> list[Any]:
        return self.trainable_weights + self.non_trainable_weights

    variables = property(lambda self: self.weights)
    trainable_variables = property(lambda self: self.trainable_weights)
    non_trainable_variables = property(lambda self: self.non_trainable_weights)

    @property
    def updates(self) -> list[Any]:
        return [x for layer in self._family(lambda layer: layer.trainable or layer.stateful) for x in layer._updates]

    @property
    def losses(self) -> list[Any]:
        found = [x for layer in self._family() for x in (*layer._losses, *(make() for make in layer._callable_losses))]
        return [loss for loss in found if loss is not None]

    def _those_for(self, results: list[Any], inputs: Any) -> list[Any]:
        if inputs is None:
            return [x for x in results if not _depends_on(x, self._call_inputs)]
        return [x for x in results if _depends_on(x, inputs)]

    def get_updates_for(self, inputs: Any) -> list[Any]:
        """The updates that depend on these inputs. For None, those that depend on no input."""
        return self._those_for(self.updates, inputs)

    def get_losses_for(self, inputs: Any) -> list[Any]:
        return self._those_for(self.losses, inputs)

    def _paired_with_weights(self, values: Sequence[Any]) -> list[tuple[Any, Any]]:
        pairs = list(zip(self.weights, values))
        if len(values) != len(self.weights) or not all(x.shape.is_compatible_with(np.shape(y)) for x, y in pairs):
            raise ValueError(
                f"The layer {self.name} has weights of shapes {[str(x.shape) for x in self.weights]}, "
                f"but was given {[np.shape(value) for value in values]}."
            )
        return pairs

    def get_weights(self) -> list[Any]:
        """The values in the default session."""
        return [variable.eval() for variable in self.weights]

    def set_weights(self, weights: Sequence[Any]) -> None:
        for variable, value in self._paired_with_weights(weights):
            variable.load(value)

    def count_params(self) -> int:
        if not self.built:
            raise ValueError(f"The layer {self.name} has no parameters to count until it is built.")
        return sum(variable.shape.num_elements() for variable in self.weights)

    def compute_output_shape(self, input_shape: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define compute_output_shape.")

    def get_config(self) -> dict[str, Any]:
        """The arguments that make a layer like this one."""
        config = {"name": self.name, "trainable": self.trainable, "dtype": self.dtype}
        if hasattr(self, "_batch_input_shape"):
            config["batch_input_shape"] = self._batch_input_shape
        return config | {field: identifiers.described(getattr(self, field)) for field in self._config_fields}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        return cls(**config)


def _new_variable(
    shape: Any, dtype: DType, initializer: Any, partitioner: Any, use_resource: bool | None, **options: Any
) -> Any:
    if partitioner is not None:
        raise ValueError("Only a layer that has a variable scope, such as one of tf.layers, can partition variables.")
    initializer = initializer() if isinstance(initializer, type) else initializer
    start = functools.partial(initializer, as_shape(shape).as_list(), dtype=dtype)
    return Variable(start, dtype=dtype, use_resource=use_resource is not False, **options)
