"""Timings beside peers. docs/speed.md has the commands and the figures."""
