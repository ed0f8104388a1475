"""`slim.nets`."""
