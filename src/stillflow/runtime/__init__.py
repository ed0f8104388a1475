"""Runs graphs: prunes and orders them into a plan, then interprets or compiles the plan's parts."""
