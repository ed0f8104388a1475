"""Metrics that accumulate over batches in local variables. Each gives its value, and an op that adds a batch to it."""
