"""Variables and queues in other processes, reached through Dask."""
