"""`tf.contrib.lookup`."""

from stillflow.lib.lookup.initializers import (
    KeyValueTensorInitializer,
    TableInitializerBase,
    TextFileIdTableInitializer,
    TextFileIndex,
    TextFileInitializer,
    TextFileStringTableInitializer,
)
from stillflow.lib.lookup.tables import (
    DenseHashTable as MutableDenseHashTable,
    HashTable,
    InitializableLookupTableBase,
    LookupInterface,
    MutableHashTable,
)
from stillflow.lib.lookup.vocabularies import (
    FastHashSpec,
    HasherSpec,
    IdTableWithHashBuckets,
    StrongHashSpec,
    index_table_from_file,
    index_table_from_mapping as index_table_from_tensor,
    index_to_string,
    index_to_string_table_from_file,
    string_table_from_mapping as index_to_string_table_from_tensor,
    string_to_index,
    string_to_index_table_from_file,
    string_to_index_table_from_tensor,
)
