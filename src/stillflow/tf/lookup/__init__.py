"""`tf.lookup`."""

from stillflow.lib.lookup.initializers import KeyValueTensorInitializer, TextFileIndex, TextFileInitializer
from stillflow.lib.lookup.tables import StaticHashTable
from stillflow.lib.lookup.vocabularies import StaticVocabularyTable
