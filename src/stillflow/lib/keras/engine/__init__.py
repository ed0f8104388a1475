"""Models: how layers are joined, described and copied."""
