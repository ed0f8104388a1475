"""`tf.keras.datasets.imdb`."""

from stillflow.lib.keras.datasets import imdb as load_data, imdb_word_index as get_word_index
