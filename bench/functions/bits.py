"""Two-valued patterns."""

import jax
import numpy as np

from bench.functions._cases import Case, case, numpy
from jaxassoc import bits

KEY = jax.random.key(0)
RNG = np.random.default_rng(0)
SIZES = {
    "small": {"rows": 1, "units": 67},
    "usual": {"rows": 301, "units": 779},
    "large": {"rows": 3010, "units": 779},
}


def signs(on):
    """Booleans to ±1, several times faster than `np.where`."""
    result = on.astype(np.float32)
    result *= 2
    result -= 1
    return result


def numpy_random(*shape):
    size = int(np.prod(shape))
    return signs(np.unpackbits(RNG.integers(0, 256, -(-size // 8), np.uint8))[:size]).reshape(shape)


def numpy_corrupt(x, flips):
    chosen = RNG.random(x.shape, np.float32).argpartition(flips, -1)[..., :flips]
    damaged = x.copy()
    damaged[np.arange(len(x))[:, None], chosen] *= -1
    return damaged


@case("bits.random", **SIZES)
def random(rows, units):
    def fair(*drawn):
        return all((abs(x) == 1).all() and abs(x.sum()) < 5 * x.size**0.5 for x in drawn)

    peers = numpy(lambda _: numpy_random(rows, units))
    return Case(lambda key: bits.random(key, (rows, units)), (KEY,), peers, fair)


@case("bits.corrupt", **SIZES)
def corrupt(rows, units):
    x, flips = bits.random(KEY, (rows, units)), units // 10

    def exact(*damaged):
        return all(((cues != np.asarray(x)).sum(1) == flips).all() for cues in damaged)

    peers = numpy(lambda _, x: numpy_corrupt(x, flips))
    return Case(lambda key, x: bits.corrupt(key, x, flips), (KEY, x), peers, exact)


@case("bits.hamming", **SIZES)
def hamming(rows, units):
    a, b = bits.random(KEY, (2, rows, units))
    return Case(bits.hamming, (a, b), numpy(lambda a, b: (a != b).sum(-1)), np.array_equal)


@case("bits.hamming, all pairs", usual={"rows": 301, "others": 41, "units": 779})
def hamming_pairs(rows, others, units):
    a, b = bits.random(KEY, (rows, 1, units)), bits.random(jax.random.key(1), (others, units))
    peers = numpy(lambda a, b: (units - a[:, 0] @ b.T) / 2)
    return Case(bits.hamming, (a, b), peers, np.array_equal)
