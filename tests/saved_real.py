"""The containers of real patterns that format 2 added."""

import numpy as np

from jaxassoc import modern

PATTERNS = np.sin(np.arange(24.0)).reshape(8, 3)
QUERIES = PATTERNS[:2] + 0.1


def stores():
    return {
        "offset": modern.store(PATTERNS + 1e9, mask=np.arange(8) != 1),
        "manhattan": modern.store(PATTERNS, similarity="manhattan"),
        "matches": modern.search(PATTERNS, QUERIES, 2),
    }


def use_stores(saved):
    return (
        tuple(modern.search(saved["offset"], QUERIES + 1e9, 2)),
        modern.retrieve(saved["manhattan"], QUERIES, sharpness=1),
        tuple(saved["matches"]),
    )


KINDS = {"stores": (stores, use_stores)}
