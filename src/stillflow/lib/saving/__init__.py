"""Savers, meta graphs and SavedModels: graphs and their variables, to files and back."""
