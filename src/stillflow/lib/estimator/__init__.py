"""Estimator and what goes with it."""
