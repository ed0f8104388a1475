"""Bytes on disk, in TensorFlow's formats. Nothing here knows of graphs."""
