"""`tf.keras.datasets.reuters`."""

from stillflow.lib.keras.datasets import reuters as load_data, reuters_word_index as get_word_index
