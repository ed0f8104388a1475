"""Sessions: what users feed and fetch, and how it reaches the runtime."""
