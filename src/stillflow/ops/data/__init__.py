"""The ops of `tf.data`."""

from stillflow.ops.data import (  # noqa: F401
    batching,
    caching,
    grouping,
    interleaving,
    iterators,
    mapping,
    rewriting,
    sequencing,
    shuffling,
    sources,
    tables,
)
