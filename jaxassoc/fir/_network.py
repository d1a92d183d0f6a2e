"""Whole signals through a network, and their errors back through it."""

from functools import partial, wraps
from typing import Any, cast

import jax.numpy as jnp
from jax import Array

from jaxassoc._core.inputs import ArrayLike, as_float
from jaxassoc._core.jax import F, jit
from jaxassoc._temporal import losses
from jaxassoc._temporal.arguments import check_targets
from jaxassoc._temporal.losses import Loss, as_loss, error_signal, squared_error
from jaxassoc._temporal.signals import spoil, usable
from jaxassoc.fir import _equations as equations
from jaxassoc.fir._fast import outliers, pieces, polyphase
from jaxassoc.fir._fast.plan import Plan, passes, planned
from jaxassoc.fir._gaps import find_gaps, spoiled_outputs
from jaxassoc.fir._layers import Layers, Stack, check_input, stack_like

SUMS_OVER_TIME = squared_error, losses.cross_entropy
SUMS_OVER_RECORDINGS = *SUMS_OVER_TIME, losses.sequence_cross_entropy


@jit(tuned=False, x=as_float)
def apply(layers: Layers, x: ArrayLike) -> Array:
    """Run a network over whole signals. Every delay line starts at zero.

    Layer upon layer, y(t) = φ(Σₗ x(t − l) weights[l] + bias). A sample that is NaN or infinite
    makes the outputs that read it NaN, and no others. From x (..., time, inputs) it gives
    (..., time, outputs), in the floating dtype of x. The equations are `forward` and `filtered` in
    `fir/_equations.py`.

    Examples:
        >>> from jaxassoc import fir
        >>> synapse = fir.Layer(jnp.array([1.0, 2.0, 3.0]).reshape(3, 1, 1), jnp.zeros(1))
        >>> fir.apply((synapse,), [[1], [0], [0], [0]]).ravel().tolist()
        [1.0, 2.0, 3.0, 0.0]
    """
    net, x, gaps, spoiled = _prepare(layers, x)
    run = partial(passes, equations.fir_synapses, net)

    def output(plan: Plan) -> Array:
        y, first = pieces.joined(lambda x: run(plan, x)[0], plan.cut, x), outliers.FIRST_SAMPLES - 1
        if set(plan.methods) <= {"toeplitz"}:
            return y
        exact, _ = run(Plan(1, ("toeplitz",) * len(net)), x[..., :first, :])
        return y.at[..., :first, :].set(exact)  # these may come before a signal's level is reached

    return spoil(planned(output, net, x, gaps), spoiled)


def _with_loss(rule: F) -> F:
    """Read a compiled rule's signals and loss first."""

    @wraps(rule)
    def checked(layers: Layers, x: ArrayLike, targets: Any, *, loss: Loss = squared_error) -> Any:
        x = as_float(x, "x")
        if loss is squared_error:  # which leaves every check to the trace
            return rule(layers, x, as_float(targets, "targets"))
        check_input(layers, x)
        loss, targets = as_loss(loss, targets, (*x.shape[:-1], layers[-1].shape[2]), x.dtype)
        return rule(layers, x, targets, loss=loss)

    return cast(F, checked)


@_with_loss
@jit("loss", summed=True, tuned=False)
def temporal_backprop(
    layers: Stack, x: ArrayLike, targets: Any, *, loss: Loss = squared_error
) -> tuple[Array, Stack]:
    """The error E and its gradient, by temporal backpropagation (Wan; Haykin, chapter 13).

    Errors are filtered backward through the same synapses, δ(t) = φ′(v(t)) Σₗ δ(t + l) weights[l]ᵀ,
    and then ∂E/∂weights[l] = −Σₜ x(t − l)ᵀ δ(t). A layer with learned delays τ gets
    ∂E/∂τᵢⱼ = Σₜ δⱼ(t) wᵢⱼ xᵢ′(t − τᵢⱼ) as well. Only a loss's own slope comes from autodiff.
    The equations are `backward`, `filtered_backward` and `weight_gradient` in `fir/_equations.py`,
    and `gradients` in `delay/_equations.py`.

    Args:
        layers: The network.
        x: Inputs, shape (..., time, inputs).
        targets: Desired outputs (..., time, outputs), NaN for none; or what another loss takes.
        loss: `loss(outputs, targets) -> E`, on all that `apply` gives. By default ½ Σ (d − y)².

    Returns:
        E and a gradient shaped like `layers`, both summed over the leading axes.

    Examples:
        >>> from jaxassoc import fir
        >>> silent = fir.Layer(jnp.zeros((2, 1, 1)), jnp.zeros(1))
        >>> error, grads = fir.temporal_backprop((silent,), [[1], [2]], [[jnp.nan], [3]])
        >>> error.item(), grads[0].weights.ravel().tolist()
        (4.5, [-6.0, -3.0])
    """
    net, x, gaps, spoiled = _prepare(layers, x)
    if loss is squared_error:
        check_targets(targets, (*x.shape[:-1], net[-1].shape[2]))

    def gradient(plan: Plan) -> tuple[Array, Any]:
        run, cut = partial(passes, equations.fir_synapses, net, plan), plan.cut

        def piece(x: Array, spoiled: Array, targets: Any) -> tuple[Array, Any]:
            y, backward = run(x)
            value, errors = error_signal(loss, spoil(y, spoiled), targets)
            return value, backward(errors)

        if cut.pieces == 1 or loss in (SUMS_OVER_RECORDINGS, SUMS_OVER_TIME)[cut.axis]:
            return pieces.summed(piece, cut, x, spoiled, targets, jnp.nan)
        # Any other loss must see the whole output before a piece can go backward.
        y = pieces.joined(lambda x: run(x)[0], cut, x)
        value, errors = error_signal(loss, spoil(y, spoiled), targets)
        return value, pieces.summed(lambda x, _, e: run(x)[1](e), cut, x, spoiled, errors, 0)

    value, grads = planned(gradient, net, x, gaps, targets)
    return value, stack_like(layers, grads)


@_with_loss
@jit("loss")
def local_gradients(
    layers: Layers, x: ArrayLike, targets: Any, *, loss: Loss = squared_error
) -> tuple[Array, ...]:
    """The local gradients δ(t) = −∂E/∂v(t) that temporal backpropagation passes down.

    It takes what `temporal_backprop` does, and gives δ (..., time, units) for each layer in turn.

    Examples:
        >>> from jaxassoc import fir
        >>> layer = fir.Layer(jnp.array([1.0, 2.0]).reshape(2, 1, 1), jnp.zeros(1))
        >>> deltas = fir.local_gradients((layer, layer), [[0], [0], [0]], [[0], [0], [1]])
        >>> [delta.ravel().tolist() for delta in deltas]
        [[0.0, 2.0, 1.0], [0.0, 0.0, 1.0]]
    """
    net, x, _, spoiled = _prepare(layers, x)
    y, kept = equations.forward(net, x, polyphase.synapses)
    return tuple(equations.backward(kept, error_signal(loss, spoil(y, spoiled), targets)[1])[0])


def _prepare(layers: Layers, x: Array) -> tuple[Layers, Array, Array, Array]:
    """The checked layers, x with zeros in its gaps, the gaps, and the outputs that read one."""
    check_input(layers, x)
    gaps = find_gaps(x)
    return usable(layers, x.dtype), jnp.where(gaps, 0, x), gaps, spoiled_outputs(layers, gaps)
