"""Starting a user's program with `tensorflow` in place."""
