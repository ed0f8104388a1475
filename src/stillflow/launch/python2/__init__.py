"""Python 2 on Python 3: `grammar` and `meaning` translate a file, and the rest serves it as it runs."""
