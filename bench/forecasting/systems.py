"""The recordings to fit, each with its training part and its test runs."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter


class Run(NamedTuple):
    """The last `steps` rows of y are to be predicted: freely, or else one step ahead."""

    y: np.ndarray
    u: np.ndarray | None
    steps: int
    free: bool = True


class Test(NamedTuple):
    """One row of the table. `score` takes the errors of each run, and `target` is to be reached."""

    name: str
    runs: list[Run]
    score: Callable[[list[np.ndarray]], float]
    target: float | None = None


class Case(NamedTuple):
    y: np.ndarray
    u: np.ndarray | None
    tests: list[Test]


def rmse(unit=1.0):
    return lambda errors: unit * np.sqrt(np.nanmean(np.concatenate(errors) ** 2))


def laser(folder):
    y = np.loadtxt(Path(folder, "santafe_laser.txt"))

    def test(name, starts, average, target):
        runs = [Run(y[: start + 100], None, 100) for start in starts]
        variances = [run.y[-100:].var() for run in runs]

        def nmse(errors):
            return average([np.mean(e**2) / v for e, v in zip(errors, variances, strict=True)])

        return Test(f"laser, {name}", runs, nmse, target)

    tests = [
        test("NMSE of 100 steps from 1000", [1000], np.median, 0.03),
        test("median of five starts", [1000, 2180, 3870, 4000, 5180], np.median, 0.08),
        test("mean of 85 starts", range(1000, 5201, 50), np.mean, None),
        test("median of 85 starts", range(1000, 5201, 50), np.median, None),
    ]
    return Case(y[:1000], None, tests)


def tanks(folder):
    path = Path(folder, "cascaded_tanks.csv")
    u, u_test, y, y_test = np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(4)).T
    run = Run(y_test, u_test, len(y_test) - 50)
    return Case(y, u, [Test("cascaded tanks, RMSE in V", [run], rmse(), 0.30)])


def silverbox(folder):
    u, y = np.loadtxt(Path(folder, "silverbox.csv"), delimiter=",", skiprows=1, usecols=(0, 1)).T
    parts = ("multisine", 105712, 127400, 0.25), ("arrow", 100, 40575, 0.55)
    tests = [
        Test(f"Silverbox {name}, RMSE in mV", [Run(y[a:b], u[a:b], b - a - 50)], rmse(1e3), target)
        for name, a, b, target in parts
    ]
    return Case(y[40650:105712], u[40650:105712], tests)


def sunspots(folder):
    from statsmodels.datasets import sunspots

    y = sunspots.load_pandas().data["SUNACTIVITY"].to_numpy()

    def test(first, last, target):
        run = Run(y[: last - 1699], None, last - first + 1, free=False)
        name = f"sunspots, one step, {first}–{last % 100}, MSE / 1535"
        return Test(name, [run], lambda errors: np.mean(errors[0] ** 2) / 1535, target)

    return Case(y[:221], None, [test(1921, 1955, 0.11), test(1956, 1979, None)])


PUBLISHED = {case.__name__: case for case in (laser, tanks, silverbox, sunspots)}


def held_out(name, y, u, train, steps, runs=40):
    """Free runs from evenly spaced starts after the training part, scored by RMSE over the SD."""
    starts = np.unique(np.linspace(train, len(y) - steps, runs).astype(int))
    parts = [slice(max(0, start - 500), start + steps) for start in starts]
    tests = [Run(y[part], None if u is None else u[part], steps) for part in parts]
    spread = np.nanstd(y[train:], axis=0)

    def score(errors):
        return rmse()([e / spread for e in errors])

    test = Test(f"{name}; {train} samples, {steps} steps", tests, score)
    return Case(y[:train], None if u is None else u[:train], [test])


def steps_input(rng, n, hold):
    return np.repeat(rng.uniform(-1, 1, n // hold + 1), hold)[:n]


def linear_plant(rng):
    u = rng.normal(size=4000)
    y = lfilter([0, 1, 0.5], [1, -1.5, 0.7], u)
    return held_out(
        "linear plant, 20% output noise", y + 0.2 * y.std() * rng.normal(size=4000), u, 1000, 100
    )


def dead_time(rng):
    u = steps_input(rng, 4000, 6)
    y = lfilter(np.r_[np.zeros(17), 0.1], [1, -1.3, 0.4], np.tanh(3 * u) + 0.5 * u**2)
    return held_out(
        "saturating valve, dead time 17", y + 0.03 * rng.normal(size=4000), u, 1000, 100
    )


def three_outputs(rng):
    u = np.stack([steps_input(rng, 4500, 8), steps_input(rng, 4500, 13)], axis=1)
    y = np.zeros((4500, 3))
    for t in range(1, 4500):
        a, b, c = y[t - 1]
        y[t] = (
            0.8 * a + 0.3 * u[t, 0] - 0.2 * a * b,
            0.7 * b + 0.3 * np.sin(2 * a) + 0.2 * u[t - 1, 1],
            0.9 * c + 0.2 * np.abs(b) * u[t - 1, 1],
        )
    y += 0.05 * y.std(axis=0) * rng.normal(size=y.shape)
    y[:1500][rng.random((1500, 3)) < 0.03] = np.nan
    return held_out("2 inputs, 3 outputs, 3% gaps", y * [1, 100, 0.01], u, 1500, 100)


def wiener_hammerstein(rng):
    u = lfilter([0.6], [1, -0.6], rng.normal(size=9000))
    x = lfilter([0.1, 0.2, 0.1], [1, -1.1, 0.5], u)
    y = lfilter([0.3, -0.1, 0.2], [1, -1.2, 0.6], np.where(x > 0.2, 0.2 + 0.2 * (x - 0.2), x))
    return held_out("filter, diode, filter", y + 0.005 * rng.normal(size=9000), u, 5000, 100)


def friction(rng):
    u, speed = steps_input(rng, 4000, 15), np.zeros(4000)
    for t in range(1, 4000):
        speed[t] = 0.9 * speed[t - 1] + 0.2 * u[t - 1] - 0.06 * np.tanh(10 * speed[t - 1])
    return held_out(
        "position under friction", speed.cumsum() + 0.01 * rng.normal(size=4000), u, 1500, 100
    )


def narma(rng):
    u, y = rng.uniform(0, 0.5, 4000), np.zeros(4000)
    for t in range(10, 4000):
        pull = 0.3 * y[t - 1] + 0.05 * y[t - 1] * y[t - 10 : t].sum()
        y[t] = np.tanh(pull + 1.5 * u[t - 10] * u[t - 1] + 0.1)
    return held_out("NARMA-10", y[100:], u[100:], 2000, 100)


def mackey_glass(rng):
    x = np.r_[rng.uniform(0.9, 1.3, 171), np.zeros(43000)]
    for t in range(170, len(x) - 1):
        x[t + 1] = x[t] + 0.1 * (0.2 * x[t - 170] / (1 + x[t - 170] ** 10) - 0.1 * x[t])
    y = x[3000::10]
    return held_out(
        "Mackey–Glass, 1% noise", y + 0.01 * y.std() * rng.normal(size=len(y)), None, 1500, 84
    )


def lorenz(rng):
    from scipy.integrate import odeint

    def flow(s, _):
        return 10 * (s[1] - s[0]), s[0] * (28 - s[2]) - s[1], s[0] * s[1] - 8 / 3 * s[2]

    x = odeint(flow, rng.normal(size=3), np.arange(4200) * 0.05)[200:, 0]
    return held_out("Lorenz x, 1% noise", x + 0.08 * rng.normal(size=4000), None, 2000, 20)


def trend_and_season(rng):
    t = np.arange(480)
    y = 0.05 * t + np.tile(rng.normal(size=12), 40) + 0.3 * rng.normal(size=480)
    return held_out("trend, season of 12, noise", y, None, 144, 36)


def random_walk(rng):
    return held_out("random walk", rng.normal(size=3000).cumsum(), None, 500, 20, runs=120)


def co2(rng):
    from statsmodels.datasets import co2

    return held_out(
        "weekly CO₂ at Mauna Loa, with gaps",
        co2.load_pandas().data["co2"].to_numpy(),
        None,
        1500,
        104,
    )


def el_nino(rng):
    from statsmodels.datasets import elnino

    y = elnino.load_pandas().data.to_numpy()[:, 1:].ravel()
    return held_out("monthly Pacific sea temperature", y, None, 480, 12)


OTHERS = {
    case.__name__: case
    for case in (
        *(linear_plant, dead_time, three_outputs, wiener_hammerstein, friction, narma),
        *(mackey_glass, lorenz, trend_and_season, random_walk, co2, el_nino),
    )
}
