"""Values that need no graph: dtypes, shapes, errors, nested structures and files."""
