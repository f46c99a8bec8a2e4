"""Errors, the terminal, sizes, and reading and writing files."""
