"""Counts a user's distinct server items before any run, for a comparison, whose cases must name their sizes."""

import hashlib

import numpy as np

from upsi_bench.inputs.own_sets import OwnSets


def count_server_items(sets: OwnSets) -> int:
    with sets.server_file.open("rb") as lines:
        digests = np.fromiter((hashlib.blake2b(line, digest_size=16).digest() for line in lines), "S16")
    return len(np.unique(digests))
