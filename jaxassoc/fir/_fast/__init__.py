"""Faster ways to filter whole signals. Each gives what `fir/_equations.py` does."""

from collections.abc import Callable
from typing import TypeAlias

from jax import Array

Backward: TypeAlias = Callable[[Array], tuple[Array, Array]]
"""From δ at a filter bank's output: Σₜ x(t − l)ᵀ δ(t) for each lag, and δ filtered backward."""
