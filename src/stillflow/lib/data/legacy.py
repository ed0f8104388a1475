"""The dataset classes as `tf.contrib.data` had them in releases 1.2 to 1.6."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from stillflow.graph.tensor import TensorLike
from stillflow.lib.data import dataset, grouping, iterators, readers, transformations


def _adopted(result: Any) -> Any:
    return Dataset(result._variant_tensor, result.element_spec, [result])


def _adopting(method: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args, **kwargs: _adopted(method(*args, **kwargs))


class Dataset(dataset.Dataset):
    """A Dataset with the methods and arguments that later became functions for `apply`."""

    def _then(self, *args: Any, **kwargs: Any) -> Any:
        return _adopted(super()._then(*args, **kwargs))

    def map(  # type: ignore[override]
        self, map_func: Any, num_threads: Any = None, output_buffer_size: Any = None, num_parallel_calls: Any = None
    ) -> Any:
        mapped = super().map(map_func, num_parallel_calls if num_threads is None else num_threads)
        return mapped if output_buffer_size is None else mapped.prefetch(output_buffer_size)

    def group_by_window(self, key_func: Any, reduce_func: Any, window_size: TensorLike) -> Any:
        return self.apply(grouping.group_by_window(key_func, reduce_func, window_size))

    def ignore_errors(self) -> Any:
        return self.apply(transformations.ignore_errors())

    def dense_to_sparse_batch(self, batch_size: TensorLike, row_shape: Any) -> Any:
        return self.apply(transformations.dense_to_sparse_batch(batch_size, row_shape))


for _name in ("from_tensors", "from_tensor_slices", "from_sparse_tensor_slices", "from_generator", "range", "zip"):
    setattr(Dataset, _name, staticmethod(_adopting(getattr(dataset.Dataset, _name))))
for _name in ("concatenate", "enumerate", "padded_batch", "with_options"):
    setattr(Dataset, _name, _adopting(getattr(dataset.Dataset, _name)))
Dataset.list_files = staticmethod(_adopting(dataset.Dataset.list_files))  # type: ignore[method-assign]


class TextLineDataset(Dataset, readers.TextLineDataset):
    pass


class TFRecordDataset(Dataset, readers.TFRecordDataset):
    pass


class FixedLengthRecordDataset(Dataset, readers.FixedLengthRecordDataset):
    pass


class Iterator(iterators.Iterator):
    @staticmethod
    def from_dataset(dataset: dataset.Dataset, shared_name: str | None = None) -> iterators.Iterator:
        return dataset.make_initializable_iterator(shared_name)
