"""What a fitted model leaves unexplained."""

import numpy as np

from jaxassoc._core.inputs import ArrayLike, as_count
from jaxassoc.plot._canvas import GREY, Axes, Entries, chart, legend, whole_ticks
from jaxassoc.plot._forecast import _column
from jaxassoc.series import Model
from jaxassoc.series._data.arguments import signals
from jaxassoc.series._model.running import predictions


def residuals(
    model: Model,
    y: ArrayLike,
    u: ArrayLike | None = None,
    *,
    lags: int = 25,
    channel: int | str = 0,
    ax: Axes | None = None,
) -> Axes:
    """The correlation of one-step errors e(t) with e(t − lag), and with each input u(t − lag).

    White errors stay in the band at 99 lags in 100. An input outside it at a positive lag has an
    effect that the model lacks; at a negative lag, it is fed back from the output (Ljung, System
    Identification). Use data that the model was not fitted to.

    Args:
        model: From `series.fit`.
        y: A recording, as in `series.predict`.
        u: Its inputs.
        lags: The largest lag to draw.
        channel: The number or the name of the output.
        ax: Where to draw. By default, a new figure.

    Examples:
        >>> import jax
        >>> from jaxassoc import series
        >>> y, u = np.random.default_rng(0).normal(size=(2, 100))
        >>> ax = residuals(series.fit(jax.random.key(0), y, u), y, u, lags=2)
        >>> [line.get_xdata().tolist() for line in ax.lines]
        [[1, 2], [-2, -1, 0, 1, 2]]
    """
    lags, (y, u) = as_count(lags, "lags"), map(np.asarray, signals(model, y, u, 0)[1:])
    column = _column(channel, model.output_names, model.outputs)
    errors = (y - predictions(model.committee, y, u))[:, column]
    errors[: np.argmax(~np.isnan(errors)) + model.lags] = np.nan
    if (count := np.sum(~np.isnan(errors))) <= 2 * lags:
        raise ValueError(
            f"y has {count} measurements after the model's first {model.lags}, but {lags} lags "
            f"need more than {2 * lags}. Give a longer recording, or fewer lags."
        )
    ax, around = chart(ax, "lag", "correlation with the residual"), np.arange(-lags, lags + 1)
    numbered = ["u" if model.inputs == 1 else f"u[{i}]" for i in range(model.inputs)]
    inputs = [(name, x, around) for name, x in zip(model.input_names or numbered, u.T, strict=True)]
    entries: Entries = []
    for name, x, at in [("residual", errors, around[lags + 1 :]), *inputs]:
        entries.append((name, ax.plot(at, _correlation(errors, x, at), marker=".", lw=1)[0]))
    edge = 2.576 / np.sqrt(count)
    entries.append(("99% of chance", ax.axhspan(-edge, edge, color=GREY, alpha=0.2, lw=0)))
    whole_ticks(ax.xaxis)
    ax.margins(y=0.25)
    legend(ax, entries, loc="upper left", ncols=4, borderaxespad=0)
    return ax


def _correlation(e: np.ndarray, x: np.ndarray, lags: np.ndarray) -> np.ndarray:
    """Of e(t) and x(t − lag). A gap adds nothing, and a constant has none."""
    e, x = (np.nan_to_num((a - np.nanmean(a)) / max(np.nanstd(a), 1e-12)) for a in (e, x))
    x = np.pad(x, lags.max())
    return np.array([e @ x[lags.max() - lag :][: len(e)] for lag in lags]) / max(e @ e, 1)
