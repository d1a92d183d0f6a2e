"""Associative memories and temporal neural networks in JAX."""

from jaxassoc import analysis, bits, linear, memory, modern, theory

__all__ = ["analysis", "bits", "linear", "memory", "modern", "theory"]
