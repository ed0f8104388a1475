"""`tf.data`."""

from stillflow.lib.data.dataset import Dataset, DatasetSpec, make_initializable_iterator, make_one_shot_iterator
from stillflow.lib.data.iterators import Iterator
from stillflow.lib.data.options import Options
from stillflow.lib.data.readers import FixedLengthRecordDataset, TextLineDataset, TFRecordDataset
from stillflow.lib.data.specs import get_output_classes, get_output_shapes, get_output_types
