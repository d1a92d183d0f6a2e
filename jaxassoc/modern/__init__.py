"""Retrieval of real-valued patterns, such as grey images and embeddings.

A modern Hopfield memory (Ramsauer et al., 2020) compares a query with each pattern, sharpens the
scores with a softmax, and mixes the patterns. It needs no storing step, and is differentiable.
"""

from jaxassoc.modern._retrieve import energy, retrieve

__all__ = ["energy", "retrieve"]
