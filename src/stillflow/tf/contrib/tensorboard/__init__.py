"""Support for TensorBoard."""
