"""`tf.feature_column`."""

from stillflow.lib.columns.categorical import (
    categorical_column_with_hash_bucket,
    categorical_column_with_identity,
    categorical_column_with_vocabulary_file,
    categorical_column_with_vocabulary_list,
    crossed_column,
    weighted_categorical_column,
)
from stillflow.lib.columns.dense import (
    bucketized_column,
    embedding_column,
    indicator_column,
    numeric_column,
    shared_embedding_columns,
)
from stillflow.lib.columns.layers import input_layer, linear_model, make_parse_example_spec
