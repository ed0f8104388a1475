"""Composites: everything that is built from ops, variables and sessions."""
