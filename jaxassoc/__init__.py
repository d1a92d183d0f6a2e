"""Associative memories and temporal neural networks in JAX."""
