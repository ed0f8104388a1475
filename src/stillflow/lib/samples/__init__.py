"""The datasets that tutorials load."""
