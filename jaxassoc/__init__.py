"""Associative memories and temporal neural networks in JAX."""

from jaxassoc import bits, linear, memory

__all__ = ["bits", "linear", "memory"]
