"""Micro benchmarks, the comparison of two builds, and the nightly gate. docs/guides/nightly.md is the manual."""
