"""Convolutional layers: plain, transposed and separable."""

from __future__ import annotations

from typing import Any

from stillflow.base.shapes import TensorShape, as_shape
from stillflow.graph.tensor import Tensor
from stillflow.lib.layers import arguments, identifiers
from stillflow.lib.layers.arguments import as_function, in_format, normalize_tuple
from stillflow.lib.layers.core import ZEROS
from stillflow.lib.layers.input_spec import InputSpec
from stillflow.lib.layers.scoped import Layer
from stillflow.lib.nn import convolutions, transposed_convolutions
from stillflow.ops.bias import bias_add
from stillflow.ops.joining import stack
from stillflow.ops.padding import pad
from stillflow.ops.reshaping import expand_dims, reshape, shape as shape_of, squeeze

_ROLES = ("initializer", "regularizer", "constraint")


class _Convolutional(Layer):
    rank = 2
    _weight_names: tuple[str, ...] = ("kernel", "bias")

    def _configure(self, given: dict[str, Any]) -> None:
        """`given` holds the arguments of the subclass's `__init__`."""
        regularizer = identifiers.regularizer(given["activity_regularizer"])
        Layer.__init__(self, given["trainable"], given["name"], activity_regularizer=regularizer, **given["kwargs"])
        self.filters, self.use_bias = given["filters"] and int(given["filters"]), given["use_bias"]
        self.kernel_size, self.strides, self.dilation_rate = (
            normalize_tuple(given.get(key, 1), self.rank, key) for key in ("kernel_size", "strides", "dilation_rate")
        )
        self.padding = arguments.normalize_padding(given["padding"])
        if self.padding == "causal" and self.rank != 1:
            raise ValueError("Causal padding is only supported for Conv1D and SeparableConv1D.")
        self.data_format = arguments.normalize_data_format(given["data_format"])
        self.activation = identifiers.activation(given["activation"])
        for key, role in ((f"{weight}_{role}", role) for weight in self._weight_names for role in _ROLES):
            setattr(self, key, getattr(identifiers, role)(given[key]))
        self.input_spec = InputSpec(ndim=self.rank + 2)
        self._fields = [key for key in given if hasattr(self, key) and key not in ("name", "trainable", "__class__")]

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {field: identifiers.described(getattr(self, field)) for field in self._fields}

    @property
    def _format(self) -> str:
        return arguments.convert_data_format(self.data_format, self.rank + 2)

    @property
    def _op_padding(self) -> Any:
        return (
            "VALID" if self.padding == "causal" else self.padding.upper() if type(self.padding) is str else self.padding
        )

    def _channels(self, input_shape: Any) -> int:
        axis = 1 if self.data_format == "channels_first" else -1
        if (channels := as_shape(input_shape)[axis].value) is None:
            raise ValueError(f"The layer {self.name} must know its input's channels, but the shape is {input_shape}.")
        self.input_spec = InputSpec(ndim=self.rank + 2, axes={axis: channels})
        return channels

    def _weight(self, role: str, shape: Any, name: str | None = None) -> Any:
        initializer, regularizer, constraint = (getattr(self, f"{role}_{part}") for part in _ROLES)
        return self.add_weight(name or role, shape, self.dtype, initializer, regularizer, True, constraint)

    def _add_bias(self) -> None:
        self.bias = self._weight("bias", [self.filters]) if self.use_bias else None

    def _padded(self, x: Tensor) -> Tensor:
        if self.padding != "causal":
            return x
        widths = [self.dilation_rate[0] * (self.kernel_size[0] - 1), 0]
        return pad(x, in_format(self.data_format, [0, 0], [widths], [0, 0]))

    def _biased(self, y: Tensor) -> Tensor:
        if self.use_bias and self._format == "NCW" and y.shape.ndims == 3:
            return y + reshape(self.bias, (1, self.filters, 1))
        return bias_add(y, self.bias, self._format) if self.use_bias else y

    def _length(self, size: Any, axis: int) -> Any:
        steps = self.strides[axis], self.dilation_rate[axis]
        return arguments.conv_output_length(size, self.kernel_size[axis], self.padding, *steps)

    def compute_output_shape(self, input_shape: Any) -> TensorShape:
        dims, axes = as_shape(input_shape).as_list(), arguments.spatial_axes(self.data_format, self.rank)
        sizes = [self._length(dims[axis], i) for i, axis in enumerate(axes)]
        return TensorShape(in_format(self.data_format, dims[0], sizes, self.filters))


class Conv2D(_Convolutional):
    """`activation(convolution(inputs, kernel) + bias)`."""

    def __init__(
        self,
        filters: Any,
        kernel_size: Any,
        strides: Any = 1,
        padding: Any = "valid",
        data_format: str = "channels_last",
        dilation_rate: Any = 1,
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
        self._configure(locals())

    def build(self, input_shape: Any) -> None:
        self.kernel = self._weight("kernel", (*self.kernel_size, self._channels(input_shape), self.filters))
        self._add_bias()
        window = self._op_padding, self.strides, self.dilation_rate
        self._convolve = convolutions.Convolution(as_shape(input_shape), self.kernel.shape, *window, None, self._format)
        self.built = True

    def call(self, inputs: Any) -> Tensor:  # type: ignore[override]
        return self.activation(self._biased(self._convolve(self._padded(inputs), self.kernel)))


class Conv1D(Conv2D):
    rank = 1


class Conv3D(Conv2D):
    rank = 3


class Conv2DTranspose(_Convolutional):
    """The adjoint of a convolution, which makes images `strides` times as large."""

    def __init__(
        self,
        filters: Any,
        kernel_size: Any,
        strides: Any = 1,
        padding: str = "valid",
        data_format: str = "channels_last",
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
        self._configure(locals())

    def build(self, input_shape: Any) -> None:
        self.kernel = self._weight("kernel", (*self.kernel_size, self.filters, self._channels(input_shape)))
        self._add_bias()
        self.built = True

    def _length(self, size: Any, axis: int) -> Any:
        return arguments.deconv_output_length(size, self.kernel_size[axis], self.padding, self.strides[axis])

    def call(self, inputs: Any) -> Tensor:  # type: ignore[override]
        dims = shape_of(inputs)
        batch, sizes = dims[0], [dims[axis] for axis in arguments.spatial_axes(self.data_format, self.rank)]
        target = stack(
            in_format(self.data_format, batch, [self._length(n, i) for i, n in enumerate(sizes)], self.filters)
        )
        if self.rank == 2:
            target[0]  # TF: makes these nodes and drops them, and later random seeds follow the count
        transposed = getattr(transposed_convolutions, f"conv{self.rank}d_transpose")
        outputs = transposed(inputs, self.kernel, target, self.strides, self._op_padding, self._format)
        outputs.set_shape(self.compute_output_shape(inputs.shape))
        return self.activation(self._biased(outputs))


class Conv3DTranspose(Conv2DTranspose):
    rank = 3


class SeparableConv2D(_Convolutional):
    """A convolution of each channel by itself, and then one that mixes the channels of each pixel."""

    _weight_names = ("depthwise", "pointwise", "bias")

    def __init__(
        self,
        filters: Any,
        kernel_size: Any,
        strides: Any = 1,
        padding: str = "valid",
        data_format: str = "channels_last",
        dilation_rate: Any = 1,
        depth_multiplier: int = 1,
        activation: Any = None,
        use_bias: bool = True,
        depthwise_initializer: Any = None,
        pointwise_initializer: Any = None,
        bias_initializer: Any = ZEROS,
        depthwise_regularizer: Any = None,
        pointwise_regularizer: Any = None,
        bias_regularizer: Any = None,
        activity_regularizer: Any = None,
        depthwise_constraint: Any = None,
        pointwise_constraint: Any = None,
        bias_constraint: Any = None,
        trainable: bool = True,
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        self.depth_multiplier = depth_multiplier
        self._configure(locals())

    def build(self, input_shape: Any) -> None:
        channels, many = self._channels(input_shape), self.depth_multiplier
        self.depthwise_kernel = self._weight("depthwise", (*self.kernel_size, channels, many), "depthwise_kernel")
        mixing = (*[1] * self.rank, many * channels, self.filters)
        self.pointwise_kernel = self._weight("pointwise", mixing, "pointwise_kernel")
        self._add_bias()
        self.built = True

    def call(self, inputs: Any) -> Tensor:  # type: ignore[override]
        x, kernels, rates = self._padded(inputs), [self.depthwise_kernel, self.pointwise_kernel], self.dilation_rate
        form, axis = ("NCHW", 2) if self.data_format == "channels_first" else ("NHWC", 1)
        if self.rank == 1:
            x, kernels, rates = expand_dims(x, axis), [expand_dims(kernel, 0) for kernel in kernels], (1, *rates)
        strides = in_format(self.data_format, 1, (self.strides * 2)[:2], 1)
        y = convolutions.separable_conv2d(x, kernels[0], kernels[1], strides, self._op_padding, rates, None, form)
        y = self._biased(y)
        return self.activation(squeeze(y, [axis]) if self.rank == 1 else y)


class SeparableConv1D(SeparableConv2D):
    rank = 1


conv1d, conv2d, conv3d = as_function(Conv1D, "conv1d"), as_function(Conv2D, "conv2d"), as_function(Conv3D, "conv3d")
conv2d_transpose = as_function(Conv2DTranspose, "conv2d_transpose")
conv3d_transpose = as_function(Conv3DTranspose, "conv3d_transpose")
separable_conv1d = as_function(SeparableConv1D, "separable_conv1d")
separable_conv2d = as_function(SeparableConv2D, "separable_conv2d")
