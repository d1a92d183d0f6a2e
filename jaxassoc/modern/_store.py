"""Scoring queries against real patterns, accurately at any scale and offset."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxassoc._core.jax import everywhere, matmul
from jaxassoc._core.reduce import greatest, least, together, total
from jaxassoc._core.scale import magnitude

SMALL_STORE = 2**12  # up to this many numbers, no shortcut is worth its check
DOUBT = 1e3  # a squared distance must be this many times its rounding error to be trusted


class Scores(NamedTuple):
    """Moved and scaled queries, and their scores for every pattern.

    Attributes:
        queries: With zeros for their unknown entries.
        values: The scores, less a part that is the same for every pattern.
        top: Each query's greatest value.
        offset: The part that was left out.
        blur: How far cancellation may have moved the values near the top, or None if it cannot.
    """

    queries: Array
    values: Array
    top: Array
    offset: Array | int
    blur: Array | None

    def contenders(self, within: Array | int) -> tuple[Array, Array]:
        """How many patterns may lie within so much of the top, and the last of them."""
        bar = self.top - within - (0 if self.blur is None else 2 * self.blur)
        near = self.values >= bar
        count, last = together(
            [total(near), greatest(lax.broadcasted_iota("int32", near.shape, 1), near)]
        )
        return count[:, None], last


def _scores(queries: Array, values: Array) -> Scores:
    return Scores(queries, values, values.max(-1, keepdims=True), 0, None)


class Weighing(NamedTuple):
    """exp(β · (score − best)) for each query and pattern, with best and β in the caller's units."""

    shares: Array
    best: Array
    beta: Array


class Store(NamedTuple):
    """The patterns, moved and scaled so that their squares neither overflow nor cancel."""

    similarity: str
    keys: Array
    centre: Array
    scale: Array
    squares: Array
    variance: Array
    sharpness: Array
    beta: Array | None

    def score(self, queries: Array, known: Array | None) -> Scores:
        """Compare the known entries of each query with every pattern."""
        q = (queries - self.centre) / self.scale
        q = q if known is None else jnp.where(known, q, 0)
        if self.similarity == "dot":
            return _scores(q, matmul(q, self.keys.T))
        if self.similarity == "euclidean" and self.keys.size <= SMALL_STORE:
            return _scores(q, _by_subtraction(self.keys, q, known))
        own, squares = (q * q).sum(-1, keepdims=True), self.squares
        if known is not None:
            squares = matmul(known.astype(q.dtype), (self.keys**2).T)
        if self.similarity == "cosine":
            directions = q * _inverse_length(own)
            return _scores(q, matmul(directions, self.keys.T) * _inverse_length(squares))
        scores = _scores(q, matmul(2 * q, self.keys.T) - squares)
        blur = DOUBT * jnp.finfo(q.dtype).eps * own
        return scores._replace(offset=-own, blur=jnp.where(own - scores.top < blur, blur, 0))

    def winners(self, scores: Scores) -> tuple[Array, Array]:
        """Whether one pattern has all of each query's weight, to rounding, and which."""
        negligible = math.log(len(self.keys) / jnp.finfo(self.keys.dtype).eps)
        count, winner = scores.contenders(negligible / self._beta(scores))
        return count == 1, winner

    def weigh(self, scores: Scores, known: Array | None) -> Weighing:
        """Sharpen the scores. Blurred ones are measured again, if another pattern is as near."""
        if scores.blur is None:
            return self._sharpen(scores)

        def measure_again() -> Weighing:
            # A unit at a time, so that no array has queries × patterns × units entries.
            def add(sums: Array, unit: Any) -> tuple[Array, None]:
                return sums + jax.checkpoint(_by_subtraction)(*unit), None

            units = jax.tree.map(lambda a: a.T[..., None], (self.keys, scores.queries, known))
            values, _ = lax.scan(add, jnp.zeros_like(scores.values), units, unroll=4)
            return self._sharpen(_scores(scores.queries, values))

        sharp = scores.blur == 0
        clear = everywhere(sharp)
        sure = lax.cond(
            clear, lambda: clear, lambda: everywhere(sharp | (scores.contenders(0)[0] == 1))
        )
        return lax.cond(sure, lambda: self._sharpen(scores), jax.checkpoint(measure_again))

    @property
    def _unit(self) -> Array | int:
        return 1 if self.similarity == "cosine" else self.scale

    def _sharpen(self, scores: Scores) -> Weighing:
        beta, unit = self._beta(scores), self._unit
        shares = jnp.exp(beta * (scores.values - scores.top))
        return Weighing(shares, (scores.top + scores.offset) * unit * unit, beta / unit / unit)

    def _beta(self, scores: Scores) -> Array:
        limits = jnp.finfo(self.keys.dtype)
        if self.beta is None:
            # Half the squared distance stands in for the shortfall of a product.
            reach = self.variance if self.similarity == "euclidean" else self.variance / 2
            if self.similarity != "dot":
                shortfall = int(self.similarity == "cosine") - (scores.top + scores.offset)
                reach = jnp.minimum(reach, jnp.maximum(shortfall, limits.eps * jnp.abs(scores.top)))
            reach = jnp.maximum(reach, limits.tiny**0.8)
            # This is sharpness / reach, but its derivative does not square a tiny number.
            beta = self.sharpness * jnp.exp(-jnp.log(reach))
        else:
            beta = jnp.minimum(self.beta * self._unit * self._unit, limits.max)
        # A query that is not finite must not come out as a plausible pattern.
        return beta + 0 * (scores.queries.sum(-1, keepdims=True) + self.variance)


def _by_subtraction(keys: Array, q: Array, known: Array | None) -> Array:
    squares = (q[:, None] - keys[None]) ** 2
    return -squares.sum(-1, where=None if known is None else known[:, None])


def _inverse_length(squares: Array) -> Array:
    return lax.rsqrt(jnp.where(squares > 0, squares, 1))


def _ends(rows: Array) -> Array:
    """Each row's largest and least size, in one pass: sizes sort as their bits do, NaN last."""
    bits = lax.bitcast_convert_type(jnp.abs(rows), f"int{8 * rows.dtype.itemsize}")
    return lax.bitcast_convert_type(jnp.stack(together([greatest(bits), least(bits)])), rows.dtype)


def _median(three: Array) -> Array:
    return jnp.minimum(three, jnp.roll(three, 1, 0)).max(0)


def prepare(patterns: Array, similarity: str, sharpness: Any, beta: Any) -> Store:
    """Move and scale the patterns, and measure their spread."""
    centre = jnp.zeros_like(patterns[:1])
    if similarity == "euclidean":
        # The centre matters only to rounding, so a median of a few serves, and resists outliers.
        few = lax.stop_gradient(patterns[np.arange(9).reshape(3, 3, 1) * len(patterns) // 9])
        centre = _median(_median(few))
    scale = magnitude(_ends(lax.stop_gradient(patterns) - centre))
    keys = (patterns - centre) * (1 / scale)
    squares = (keys**2).sum(-1)[None]
    if similarity == "cosine":
        variance = 1 - (matmul(_inverse_length(squares) / len(keys), keys) ** 2).sum()
    elif similarity == "dot":
        variance = keys.var(0).sum()
    else:
        variance = squares.mean() - (keys.mean(0) ** 2).sum()
    beta = None if beta is None else jnp.asarray(beta, keys.dtype)
    sharpness = jnp.asarray(sharpness, keys.dtype)
    return Store(similarity, keys, centre, scale, squares, variance, sharpness, beta)
