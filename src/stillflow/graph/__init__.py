"""Graphs, their nodes and scopes, and the registries through which ops plug in."""
