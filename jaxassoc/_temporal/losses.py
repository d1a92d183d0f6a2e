"""Losses, and the error signal e = −∂E/∂y that every rule sends back through its network."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxassoc._core.inputs import ArrayLike, as_array, as_float, is_traced, shape_error
from jaxassoc._core.jax import jit
from jaxassoc._core.scale import finite_or_nan
from jaxassoc._temporal.arguments import as_data, check_rows, check_targets

Loss: TypeAlias = Callable[[Array, Any], Array]
"""`loss(outputs, targets) -> E`, one number."""

Scope: TypeAlias = Literal["recording", "stream", "sample"]
"""What a rule is given. A loss sees the whole of a recording, but a stream one sample at a time."""


class UnknownClassError(ValueError):
    """A label is none of the classes that the outputs stand for."""


@jit(y=as_float, targets=as_float)
def squared_error(y: ArrayLike, targets: ArrayLike) -> Array:
    """E = ½ Σ (d − y)², over the entries whose target d is not NaN (Haykin, chapter 13).

    This is the loss of every rule by default. The targets are shaped like the outputs.

    Examples:
        >>> squared_error([1, 5], [4, float("nan")]).item()
        4.5
    """
    return _squared_error(y, targets)[0]


def cross_entropy(outputs: ArrayLike, labels: ArrayLike) -> Array:
    """E = −Σ log softmax(y)[label], over the samples that have a label.

    Args:
        outputs: A score for each class, before any softmax: shape (..., time, classes).
        labels: Classes from 0 up, shape (..., time), with −1 or NaN where there is none.

    Examples:
        >>> round(cross_entropy([[0, 0], [9, 1]], [1, -1]).item(), 3)  # log 2
        0.693
    """
    y = as_float(outputs, "outputs")
    return _cross_entropy(y, _as_labels(labels, y.shape, 1))


def sequence_cross_entropy(outputs: ArrayLike, labels: ArrayLike) -> Array:
    """The cross-entropy of each recording's mean output, summed.

    Outputs that are NaN, as those of padding and gaps are, stay out of the mean, and a recording
    that has no others stays out of the sum. If that leaves none, E is NaN. The class that a network
    gives to a recording is `jnp.nanmean(outputs, -2).argmax(-1)`.

    Args:
        outputs: A score for each class, before any softmax: shape (..., time, classes).
        labels: A class from 0 up for each recording, shape (...), or −1 or NaN for none.

    Examples:
        >>> round(sequence_cross_entropy([[3, 1], [1, 3], [np.nan, np.nan]], 1).item(), 3)
        0.693
    """
    y = as_float(outputs, "outputs")
    return _sequence_cross_entropy(y, _as_labels(labels, y.shape, 2))


def error_signal(loss: Loss, y: Array, targets: Any) -> tuple[Array, Array]:
    """E and e = −∂E/∂y, which is all that a rule needs to know of its loss.

    An output that is NaN has no error if E is a number, since the loss cannot have read it.
    """
    if loss is squared_error:
        return _squared_error(y, targets)
    value, slope = jax.value_and_grad(loss)(y, targets)
    value = value.astype(y.dtype)
    return value, jnp.where(jnp.isnan(y), 0 * value, -slope)


def as_loss(
    loss: Loss, targets: Any, shape: tuple[int, ...], dtype: Any, scope: Scope = "recording"
) -> tuple[Loss, Any]:
    """A loss as a static argument of `jit`, and its targets, for outputs of this shape and dtype.

    A user's loss is traced at each call, unless it is jitted, so that it sees the present values of
    what it reads. It is compiled again only if it then computes something else.
    """
    if loss is squared_error:
        return loss, as_float(targets, "targets")
    if loss is sequence_cross_entropy and scope != "recording":
        raise ValueError(
            "loss needs a whole recording, but on-line learning sees one sample at a time. "
            "Use jaxassoc.cross_entropy, with a label for each sample."
        )
    if loss is cross_entropy or loss is sequence_cross_entropy:
        return loss, _as_labels(targets, shape, 1 if loss is cross_entropy else 2)
    if not callable(loss):
        raise ValueError(f"loss is {loss!r}, but must be a function, such as cross_entropy.")
    targets = seen = as_data(targets, "targets")
    if scope == "stream":
        check_rows(targets, shape[:-1])
        seen = jax.tree.map(lambda a: np.zeros(np.delete(a.shape, len(shape) - 2), a.dtype), seen)
        shape = (*shape[:-2], shape[-1])
    if _is_fixed(loss):
        return loss, targets

    def scalar(y: Array, targets: Any) -> Array:
        if jnp.ndim(value := loss(y, targets)):
            raise shape_error("the result of loss", value, "one number", "Take its sum or mean.")
        return value

    traced = jax.make_jaxpr(jax.value_and_grad(scalar))(jax.ShapeDtypeStruct(shape, dtype), seen)
    return _Known(scalar, (str(traced), *_constants(traced))), targets


def on_visible(params: Any, loss: Loss) -> Loss:
    """A user's loss on the first k units, for a network with no readout and k channels of targets.

    Such targets would otherwise broadcast against every unit.
    """
    ours = loss in (squared_error, cross_entropy, sequence_cross_entropy)
    if ours or not callable(loss) or getattr(params, "readout", 0) is not None:
        return loss

    def visible(y: Array, d: Any) -> Array:
        signal = getattr(d, "ndim", 0) == y.ndim and d.shape[:-1] == y.shape[:-1]
        return loss(y[..., : d.shape[-1]] if signal and d.dtype.kind == "f" else y, d)

    return _Known(visible, (loss,)) if _is_fixed(loss) else visible


def _squared_error(y: Array, targets: Array) -> tuple[Array, Array]:
    """E = ½ Σ e², and the errors e = d − y, which are zero wherever the target d is NaN."""
    check_targets(targets, y.shape)
    targets = targets.astype(y.dtype)
    errors = jnp.where(jnp.isnan(targets), 0, finite_or_nan(targets) - y)
    return jnp.sum(jnp.square(errors)) / 2, errors


@jit()
def _cross_entropy(y: Array, labels: Array) -> Array:
    labels = labels.astype(y.dtype)[..., None]
    labelled = (labels != -1) & ~jnp.isnan(labels)
    chosen = labels == lax.broadcasted_iota(y.dtype, y.shape, y.ndim - 1)
    surprise = -jax.nn.log_softmax(jnp.where(labelled, y, 0))
    no_such_class = labelled & ~chosen.any(-1, keepdims=True)
    return jnp.sum(jnp.where(chosen, surprise, 0)) * jnp.where(no_such_class.any(), jnp.nan, 1)


@jit()
def _sequence_cross_entropy(y: Array, labels: Array) -> Array:
    counts = jnp.sum(~jnp.isnan(y), -2).astype(y.dtype)
    means = jnp.nansum(y, -2) / jnp.maximum(counts, 1)
    heard = (counts > 0).all(-1)
    labels = jnp.where(heard | ~heard.any(), labels.astype(y.dtype), -1)
    return _cross_entropy(jnp.where(counts > 0, means, jnp.nan), labels)


def _as_labels(labels: ArrayLike, shape: tuple[int, ...], axes: int) -> Any:
    """One label for all that the last `axes` of outputs of this shape hold."""
    if len(shape) < axes or shape[-1] < 2:
        raise ValueError(
            f"outputs has shape {shape}, but must be (..., time, classes). "
            "Give the network an output for each class, even if there are only two."
        )
    labels = as_array(labels, "labels")
    if labels.shape != shape[:-axes]:
        each = "sample" if axes == 1 else "recording"
        remedy = (
            f"Give one class for each {each}, as a number and not one-hot. cross_entropy labels "
            "samples, and sequence_cross_entropy whole recordings."
        )
        raise shape_error("labels", labels, str(shape[:-axes]), remedy)
    if not is_traced(labels):
        given = np.asarray(labels)
        wrong = (given < -1) | (given >= shape[-1]) | (given % 1 > 0)
        if wrong.any():
            raise UnknownClassError(
                f"labels holds {given[wrong][0]:g}, but {shape[-1]} outputs are the classes 0 to "
                f"{shape[-1] - 1}, and −1 is none. Number the classes with "
                "np.unique(labels, return_inverse=True)."
            )
    return labels


@dataclass(frozen=True)
class _Known:
    """A function that is equal to any other which computes the same."""

    function: Loss = field(compare=False)
    computation: tuple[object, ...] = field(repr=False)

    def __call__(self, y: Array, targets: Any) -> Array:
        return self.function(y, targets)


def _is_fixed(loss: Loss) -> bool:
    """Whether a loss will always compute what it does now."""
    return hasattr(loss, "lower") or isinstance(loss, _Known)


def _constants(jaxpr: Any) -> Iterator[object]:
    """The numbers in a traced function, which its text rounds or leaves out."""
    literals = [v.val for step in jaxpr.eqns for v in step.invars if hasattr(v, "val")]
    for value in (*getattr(jaxpr, "consts", ()), *literals):
        if is_traced(value):
            yield object()  # equal to nothing else
        elif jax.dtypes.issubdtype(jax.typeof(value).dtype, jax.dtypes.prng_key):
            yield np.asarray(jax.random.key_data(value)).tobytes()
        else:
            yield np.asarray(value).tobytes()
    for step in jaxpr.eqns:
        for inner in jax.tree.leaves(step.params):
            if hasattr(inner, "eqns"):
                yield from _constants(inner)
