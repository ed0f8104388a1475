"""Dense, Dropout and Flatten."""

from __future__ import annotations

from typing import Any

from stillflow.base import dtypes
from stillflow.base.shapes import TensorShape, as_shape
from stillflow.flow.conds import cond, smart_cond
from stillflow.graph.building import raw
from stillflow.graph.conversion import convert, is_tensor
from stillflow.graph.tensor import Tensor, TensorLike
from stillflow.lib.layers import identifiers
from stillflow.lib.layers.input_spec import InputSpec
from stillflow.lib.layers.scoped import Layer
from stillflow.lib.nn.dropout import dropout as drop_elements
from stillflow.ops.bias import bias_add
from stillflow.ops.casts import cast
from stillflow.ops.contractions import tensordot
from stillflow.ops.identity import identity
from stillflow.ops.reshaping import reshape, shape as shape_of, transpose
from stillflow.state.initializers import Zeros
from stillflow.state.variables import Variable

ZEROS = Zeros()


class Dense(Layer):
    """`activation(inputs @ kernel + bias)`, along the last axis."""

    _config_fields = ("units", "activation", "use_bias", "activity_regularizer") + tuple(
        f"{weight}_{role}" for role in ("initializer", "regularizer", "constraint") for weight in ("kernel", "bias")
    )

    def __init__(
        self,
        units: Any,
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: Any = None,
        bias_initializer: Any = ZEROS,
        kernel_regularizer: Any = None,
        bias_regularizer: Any = None,
        activity_regularizer: Any = None,
        kernel_constraint: Any = None,
        bias_constraint: Any = None,
        trainable: bool = True,
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(trainable, name, activity_regularizer=identifiers.regularizer(activity_regularizer), **kwargs)
        self.units, self.activation, self.use_bias = int(units), identifiers.activation(activation), use_bias
        self.kernel_initializer, self.bias_initializer = map(
            identifiers.initializer, (kernel_initializer, bias_initializer)
        )
        self.kernel_regularizer, self.bias_regularizer = map(
            identifiers.regularizer, (kernel_regularizer, bias_regularizer)
        )
        self.kernel_constraint, self.bias_constraint = map(identifiers.constraint, (kernel_constraint, bias_constraint))
        self.input_spec, self.supports_masking = InputSpec(min_ndim=2), True

    def build(self, input_shape: Any) -> None:
        dtype, depth = dtypes.as_dtype(self.dtype or dtypes.float32), as_shape(input_shape)[-1].value
        if not (dtype.is_floating or dtype.is_complex):
            raise TypeError(f"A Dense layer needs floating point inputs, not {dtype.name}.")
        if depth is None:
            raise ValueError(
                f"The last dimension of the inputs to `Dense` should be defined, but the shape is {input_shape}."
            )
        self.input_spec = InputSpec(min_ndim=2, axes={-1: depth})
        self.kernel = self.add_weight(
            "kernel",
            [depth, self.units],
            dtype,
            self.kernel_initializer,
            self.kernel_regularizer,
            True,
            self.kernel_constraint,
        )
        self.bias = None
        if self.use_bias:
            self.bias = self.add_weight(
                "bias", [self.units], dtype, self.bias_initializer, self.bias_regularizer, True, self.bias_constraint
            )
        self.built = True

    def call(self, inputs: Any) -> Tensor:  # type: ignore[override]
        rank = len(inputs.shape)
        if rank > 2:
            outputs = tensordot(inputs, self.kernel, [[rank - 1], [0]])
            outputs.set_shape(inputs.shape[:-1].concatenate([self.units]))
        else:
            outputs = raw.MatMul(cast(inputs, self.dtype), self.kernel)
        outputs = bias_add(outputs, self.bias) if self.use_bias else outputs
        return outputs if self.activation is None else self.activation(outputs)

    def compute_output_shape(self, input_shape: Any) -> TensorShape:
        sizes = as_shape(input_shape).with_rank_at_least(2)
        if sizes[-1].value is None:
            raise ValueError(
                f"The last dimension of the inputs to `Dense` should be defined, but the shape is {sizes}."
            )
        return sizes[:-1].concatenate([self.units])


def dense(
    inputs: TensorLike,
    units: Any,
    activation: Any = None,
    use_bias: bool = True,
    kernel_initializer: Any = None,
    bias_initializer: Any = ZEROS,
    kernel_regularizer: Any = None,
    bias_regularizer: Any = None,
    activity_regularizer: Any = None,
    kernel_constraint: Any = None,
    bias_constraint: Any = None,
    trainable: bool = True,
    name: Any = None,
    reuse: Any = None,
) -> Tensor:
    """Make a Dense layer and apply it."""
    options = {key: value for key, value in locals().items() if key not in ("inputs", "reuse")}
    return Dense(**options, _scope=name, _reuse=reuse).apply(inputs)


class Dropout(Layer):
    """While `training`, zeroes each element with probability `rate` and scales up the rest."""

    _config_fields = ("rate", "noise_shape", "seed")

    def __init__(
        self, rate: Any = 0.5, noise_shape: Any = None, seed: int | None = None, name: Any = None, **kwargs: Any
    ) -> None:
        super().__init__(name=name, **kwargs)
        self.rate, self.noise_shape, self.seed, self.supports_masking = rate, noise_shape, seed, True

    def _get_noise_shape(self, inputs: Tensor) -> Any:
        if self.noise_shape is None or is_tensor(self.noise_shape):
            return self.noise_shape
        sizes = shape_of(inputs)
        return convert([sizes[axis] if size is None else size for axis, size in enumerate(self.noise_shape)])

    def call(self, inputs: Any, training: Any = False) -> Tensor:  # type: ignore[override]
        def dropped() -> Tensor:
            return drop_elements(inputs, noise_shape=self._get_noise_shape(inputs), seed=self.seed, rate=self.rate)

        choose = cond if isinstance(training, Variable) else smart_cond
        return choose(training if is_tensor(training) else bool(training), dropped, lambda: identity(inputs))

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape


def dropout(
    inputs: TensorLike,
    rate: Any = 0.5,
    noise_shape: Any = None,
    seed: int | None = None,
    training: Any = False,
    name: Any = None,
) -> Tensor:
    """Make a Dropout layer and apply it."""
    return Dropout(rate, noise_shape, seed, name).apply(inputs, training=training)


class Flatten(Layer):
    """Joins all axes but the first. With `channels_first`, the channels are moved to the end before that."""

    _config_fields = ("data_format",)

    def __init__(self, data_format: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.data_format, self.input_spec = (data_format or "channels_last").lower(), InputSpec(min_ndim=1)
        if self.data_format not in ("channels_first", "channels_last"):
            raise ValueError(f"data_format must be 'channels_first' or 'channels_last', not {data_format!r}.")

    def call(self, inputs: Any) -> Tensor:  # type: ignore[override]
        if self.data_format == "channels_first" and len(inputs.shape) > 1:
            inputs = transpose(inputs, [0, *range(2, len(inputs.shape)), 1])
        outputs = reshape(inputs, (inputs.shape[0].value or shape_of(inputs)[0], -1))
        outputs.set_shape(self.compute_output_shape(inputs.shape))
        return outputs

    def compute_output_shape(self, input_shape: Any) -> TensorShape:
        sizes = as_shape(input_shape)
        return TensorShape([sizes[0], sizes[1:].num_elements()])


def flatten(inputs: TensorLike, name: Any = None, data_format: str = "channels_last") -> Tensor:
    """Make a Flatten layer and apply it."""
    return Flatten(data_format, name=name).apply(inputs)
