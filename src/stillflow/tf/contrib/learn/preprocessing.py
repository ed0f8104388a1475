"""`tf.contrib.learn.preprocessing`."""

from stillflow.lib.learn.vocabularies import TOKENIZER_RE, CategoricalVocabulary, VocabularyProcessor, tokenizer
