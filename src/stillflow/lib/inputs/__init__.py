"""Input pipelines made of queues and threads."""
