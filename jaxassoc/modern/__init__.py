"""Search and retrieval of real-valued patterns, such as grey images and embeddings.

A modern Hopfield memory (Ramsauer et al., 2020) compares a query with each pattern, sharpens the
scores, and mixes the patterns. `retrieve` gives that mix, and `search` says which are nearest.
"""

from jaxassoc.modern._retrieve import energy, retrieve
from jaxassoc.modern._search import Matches, search
from jaxassoc.modern._store import Store, store

__all__ = ["Matches", "Store", "energy", "retrieve", "search", "store"]
