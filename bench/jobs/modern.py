"""Search and retrieval of real-valued patterns."""

from functools import partial

import jax
import numpy as np
import optax

from bench.harness import Job, close, duration, peak_memory, report, speed, table, timed, to_torch
from jaxassoc import modern


def problem(patterns, units, queries):
    """Normal patterns, and queries with noise of half their size."""
    store, noise = jax.random.split(jax.random.key(0))
    x = jax.random.normal(store, (patterns, units))
    return x, x[np.arange(queries) % patterns] + 0.5 * jax.random.normal(noise, (queries, units))


def jobs(sizes, blended, floors):
    x, q = problem(*sizes)
    # The peers are given a β that is as sharp as ours, and spared the work of finding it.
    beta = (1 if blended else 120) / x.shape[1]
    settings = {"beta": beta} if blended else {}

    def formula():
        a, b = to_torch(x), to_torch(q)
        return lambda: (beta * (2 * b @ a.T - (a * a).sum(1))).softmax(1) @ a

    def fused():
        from torch.nn.functional import scaled_dot_product_attention

        a, b = to_torch(x)[None, None], to_torch(q)[None, None]
        return lambda: scaled_dot_product_attention(
            b, a, a, -beta * (a * a).sum(3)[:, :, None], scale=2 * beta
        )[0, 0]

    name = "{} patterns of {}, {} queries, ".format(*sizes) + ("low β" if blended else "defaults")
    peers = {"the formula in torch": formula}, {"fused attention": fused}
    for peer, floor in zip(peers, floors, strict=True):
        yield Job(name, lambda: modern.retrieve(x, q, **settings), peer, close(1e-3), floor)


@speed
def retrieve():
    for blended in False, True:
        yield from jobs((10_000, 384, 1000), blended, (1.4, 0.9))
    yield from jobs((3001, 777, 333), False, (None, None))


def search_torch(x, q):
    a, b = to_torch(x), to_torch(q)
    half_squares = (a * a).sum(1) / 2
    return lambda: half_squares.addmm(b, a.T, beta=-1).topk(5).indices


def search_job(x, stored, q, floor):
    def with_faiss():
        import faiss

        index, queries = faiss.IndexFlatL2(x.shape[1]), np.asarray(q)
        index.add(np.asarray(x))
        return lambda: index.search(queries, 5)[1]

    return Job(
        "the 5 nearest of {} patterns of {}, {} queries".format(*x.shape, len(q)),
        lambda: modern.search(stored, q, 5).indices,
        {"faiss": with_faiss, "torch": partial(search_torch, x, q)},
        lambda ours, theirs: (ours == theirs).mean() > 0.995,  # the peers round near ties
        floor,
    )


@speed
def search():
    for sizes, counts, floor in ((100_000, 384), (1, 512), 1.5), ((30_011, 97), (1, 77), None):
        x, q = problem(*sizes, max(counts))
        stored = modern.store(x)
        for count in counts:
            yield search_job(x, stored, q[:count], floor)


def patches(count, side, seed):
    """Colour patches of scikit-learn's two photographs, from 0 to 1."""
    from sklearn.datasets import load_sample_images

    photos, rng = np.float32(load_sample_images().images) / 255, np.random.default_rng(seed)
    corners = rng.integers(0, np.subtract(photos.shape[:3], (0, side, side)), (count, 3))
    return np.stack([photos[i, y : y + side, x : x + side].ravel() for i, y, x in corners])


def exact_search():
    from scipy.spatial.distance import cdist

    x, q = patches(20_000, 8, seed=0), patches(200, 8, seed=1)
    distances = cdist(q, x, "sqeuclidean")
    found = np.take_along_axis(distances, np.asarray(modern.search(x, q, 5).indices), 1)
    right = np.isclose(found, np.sort(distances)[:, :5], rtol=1e-5, atol=0).mean()
    return "the 5 nearest of 20,000 photo patches", f"{right:.1%}", "float64 brute force, 100%"


def salt_and_pepper():
    from scipy.spatial.distance import cdist

    x, rng = patches(300, 16, seed=2), np.random.default_rng(3)
    q = np.float32(np.where(rng.random(x.shape) < 0.3, rng.integers(0, 2, x.shape), x))
    # Right is within a tenth of the way to the nearest other patch.
    apart = np.sort(cdist(x, x))[:, 1]
    ours, nearest = (
        np.mean(np.linalg.norm(got - x, axis=1) <= apart / 10)
        for got in (
            modern.retrieve(x, q, similarity="manhattan"),
            x[cdist(q, x, "cityblock").argmin(1)],
        )
    )
    name = "300 photo patches, 30% salt and pepper"
    return name, f"{ours:.1%}", f"Manhattan nearest neighbour, {nearest:.1%}"


def bags_of_digits():
    from sklearn.datasets import load_digits
    from sklearn.metrics import roc_auc_score

    digits, rng = load_digits(), np.random.default_rng(0)

    def bags(pool, count):
        members, mask = (
            rng.choice(pool, (count, 32)),
            np.arange(32) < rng.integers(3, 33, (count, 1)),
        )
        x = np.float32(np.where(mask[..., None], digits.data[members] / 16, 0))
        return x, mask, ((digits.target[members] == 9) & mask).any(1)

    def ours(h, query, mask):
        return modern.retrieve(h, query, similarity="dot", beta=32**-0.5, mask=mask)

    def masked_softmax(h, query, mask):
        return jax.nn.softmax(h @ query * 32**-0.5, where=mask) @ h

    train, test = bags(np.arange(1200), 2048), bags(np.arange(1200, 1797), 1000)
    start = [np.float32(rng.normal(size=shape) / 8) for shape in ((64, 32), 32, 32, ())]
    adam = optax.adam(0.01)

    @partial(jax.jit, static_argnums=0)
    def scores(pool, train, test):
        def logits(params, x, mask):
            embed, query, read, bias = params
            return jax.vmap(pool, (0, None, 0))(jax.nn.relu(x @ embed), query, mask) @ read + bias

        def loss(params, x, mask, y):
            return optax.sigmoid_binary_cross_entropy(logits(params, x, mask), y).mean()

        def step(time, carry):
            batch = (a.reshape(32, 64, *a.shape[1:])[time % 32] for a in train)
            change, state = adam.update(jax.grad(loss)(carry[0], *batch), carry[1])
            return optax.apply_updates(carry[0], change), state

        return logits(jax.lax.fori_loop(0, 600, step, (start, adam.init(start)))[0], *test[:2])

    got, wanted = (
        roc_auc_score(test[2], scores(pool, train, test)) for pool in (ours, masked_softmax)
    )
    return "a 9 in a bag of 3–32 digits, AUC", f"{got:.3f}", f"a masked softmax, {wanted:.3f}"


@report
def retrieval_accuracy():
    rows = (row() for row in (exact_search, salt_and_pepper, bags_of_digits))
    table(["job", "jaxassoc", "oracle"], rows)


def retrieve_many():
    x, q = problem(200_000, 128, 10_000)
    seconds, result = timed(lambda: modern.retrieve(x, q))
    return f"{duration(seconds)} | {int((abs(result - x[: len(q)]).max(1) < 1e-3).sum())}"


@report
def large_store():
    result, peak = peak_memory(retrieve_many)
    row = "200,000 patterns of 128, 10,000 queries", result, f"{peak:.2f} GiB", "2 GiB"
    table(["job", "first call", "retrieved", "peak memory", "limit"], [row])
