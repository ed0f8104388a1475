"""`tf.keras.preprocessing.text`."""

from stillflow.lib.keras.preprocessing.text import Tokenizer, hashing_trick, one_hot, text_to_word_sequence
