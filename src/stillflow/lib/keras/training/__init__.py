"""Losses, metrics, optimizers, callbacks, and the loops that use them."""
