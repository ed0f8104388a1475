"""`tf.resource_loader`."""

from stillflow.lib.data_files import get_data_files_path, get_path_to_datafile, readahead_file_path
