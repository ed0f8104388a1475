"""Support for TensorBoard's plug-ins."""
