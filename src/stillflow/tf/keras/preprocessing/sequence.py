"""`tf.keras.preprocessing.sequence`."""

from stillflow.lib.keras.preprocessing.sequence import (
    TimeseriesGenerator,
    make_sampling_table,
    pad_sequences,
    skipgrams,
)
