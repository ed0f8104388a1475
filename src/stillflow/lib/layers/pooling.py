"""Pooling layers."""

from __future__ import annotations

from typing import Any

from stillflow.base.shapes import TensorShape, as_shape
from stillflow.graph.tensor import Tensor
from stillflow.lib.layers import arguments
from stillflow.lib.layers.arguments import as_function
from stillflow.lib.layers.input_spec import InputSpec
from stillflow.lib.layers.scoped import Layer
from stillflow.lib.nn import pooling
from stillflow.ops.reshaping import expand_dims, squeeze, transpose


class _Pooling(Layer):
    _config_fields = ("pool_size", "strides", "padding", "data_format")
    rank, kind = 2, "max"

    def __init__(
        self,
        pool_size: Any,
        strides: Any,
        padding: str = "valid",
        data_format: str = "channels_last",
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, **kwargs)
        self.pool_size = arguments.normalize_tuple(pool_size, self.rank, "pool_size")
        self.strides = arguments.normalize_tuple(strides, self.rank, "strides")
        self.padding = arguments.normalize_padding(padding)
        self.data_format = arguments.normalize_data_format(data_format)
        self.input_spec = InputSpec(ndim=self.rank + 2)

    def call(self, inputs: Any) -> Tensor:  # type: ignore[override]
        first, padding, rank = self.data_format == "channels_first", self.padding.upper(), max(self.rank, 2)
        function = getattr(pooling, f"{self.kind}_pool{'3d' * (rank == 3)}")
        if self.rank == 2:
            return function(inputs, self.pool_size, self.strides, padding, "NCHW" if first else "NHWC")
        x = expand_dims(inputs, 2 + first) if self.rank == 1 else inputs
        x = transpose(x, [0, *range(2, rank + 2), 1]) if first else x
        y = function(x, (*self.pool_size, 1)[:rank], (*self.strides, 1)[:rank], padding)
        y = transpose(y, [0, rank + 1, *range(1, rank + 1)]) if first else y
        return squeeze(y, 2 + first) if self.rank == 1 else y

    def compute_output_shape(self, input_shape: Any) -> TensorShape:
        dims = as_shape(input_shape).as_list()
        for axis, size, stride in zip(
            arguments.spatial_axes(self.data_format, self.rank), self.pool_size, self.strides
        ):
            dims[axis] = arguments.conv_output_length(dims[axis], size, self.padding, stride)
        return TensorShape(dims)


class MaxPooling1D(_Pooling):
    rank = 1


class MaxPooling2D(_Pooling):
    rank = 2


class MaxPooling3D(_Pooling):
    rank = 3


class AveragePooling1D(_Pooling):
    rank, kind = 1, "avg"


class AveragePooling2D(_Pooling):
    rank, kind = 2, "avg"


class AveragePooling3D(_Pooling):
    rank, kind = 3, "avg"


max_pooling1d = as_function(MaxPooling1D, "max_pooling1d", False)
max_pooling2d = as_function(MaxPooling2D, "max_pooling2d", False)
max_pooling3d = as_function(MaxPooling3D, "max_pooling3d", False)
average_pooling1d = as_function(AveragePooling1D, "average_pooling1d", False)
average_pooling2d = as_function(AveragePooling2D, "average_pooling2d", False)
average_pooling3d = as_function(AveragePooling3D, "average_pooling3d", False)
