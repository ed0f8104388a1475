"""Summaries for TensorBoard: the ops that make them, and the writer of event files."""
