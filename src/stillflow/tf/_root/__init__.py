"""The names at the top of the namespace, by topic."""
