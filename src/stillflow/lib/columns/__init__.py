"""Feature columns."""
