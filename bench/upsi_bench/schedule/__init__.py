"""Decides which case is sampled when and where, and estimates the cost."""
