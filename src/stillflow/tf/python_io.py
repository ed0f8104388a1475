"""TFRecord files, from Python."""

from stillflow.formats.records import TFRecordCompressionType, TFRecordOptions, TFRecordWriter, tf_record_iterator
