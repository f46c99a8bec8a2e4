"""Definitions of tables, sweeps and comparisons, each turned into a manifest with the cases that fill it."""
