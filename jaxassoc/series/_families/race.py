"""Training on free runs from several sizes and random starts, of which only the best go on."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from jaxassoc.series._families.base import check_size
from jaxassoc.series._families.levenberg import Examples, Learned, Predictor, levenberg_marquardt
from jaxassoc.series._families.training import NO_FOLD, stacked
from jaxassoc.series._search import thresholds
from jaxassoc.series._search.contest import Contest
from jaxassoc.series._search.timeline import FOLDS

FORGETTING, REFIT = 4, 30  # iterations


class Stage(NamedTuple):
    """One round, for the best so many networks. It may join the examples of the round before."""

    examples: Examples
    iterations: int
    networks: int


class Plan(NamedTuple):
    """How to train networks of one size."""

    name: str
    weights: int
    stages: list[Stage]
    start: Callable[[], Learned]
    decay: Any
    finish: Callable[[Learned], Any] = lambda learned: learned.net  # the network that is to run


def race(contest: Contest, predictor: Predictor, plans: Iterable[Plan], as_fit: Any) -> Any:
    """Choose among sizes, small to large, by Schwarz's criterion after the first stage, and go on.

    Each fold has a race of its own, unless the data are so long that one race's winners can forget
    a fold in a few iterations without it. A family that is not named gives up if its error on
    its own training data is far above the others' validated one at first, or not below it at last,
    or if it is far behind them on the fold that it raced without.

    Returns:
        What `as_fit` takes: the name, the networks (folds, members) and their refit. Or else None.
    """

    def run(plan: Plan, stage: Stage, left_out: int, field: list[Learned]) -> list[Learned]:
        (examples, steps, networks), done = stage, []
        count = len(examples.targets)
        for net, starts, *rest in field or [plan.start() for _ in range(networks)]:
            starts = starts[:: len(starts) // count] if starts.size else np.zeros((count, 0))
            each = Learned(net, starts, *rest)
            done.append(levenberg_marquardt(predictor, examples, left_out, each, plan.decay, steps))
        return sorted(done, key=lambda each: each.loss)

    tried: list[tuple[float, Plan, list[Learned]]] = []
    errors, hopeless = contest.least_errors, True
    for plan in plans:
        check_size(plan.weights)
        field, folds = run(plan, plan.stages[0], FOLDS - 1, []), plan.stages[0].examples.folds
        count, loss = max(np.sum((folds >= 0) & (folds < FOLDS - 1)), 1), field[0].loss
        if tried and not hopeless and loss >= tried[-1][2][0].loss:
            break
        tried.append((loss + plan.weights * np.log(count) / (2 * count), plan, field))
        hopeless &= 2 * loss > np.log(thresholds.HOPELESS * errors[: folds.shape[1]][-1]).mean()
    if not tried or (hopeless and not contest.named):
        return None
    _, plan, screened = min(tried, key=lambda each: each[0])

    def winners(fold: int, field: list[Learned]) -> list[Learned]:
        for stage in plan.stages[bool(field) :]:
            field = run(plan, stage, fold, field[: stage.networks])
        return field

    def finished(folds: list[list[Learned]]) -> Any:
        return stacked([[*map(plan.finish, fold)] for fold in folds])

    last, final = winners(FOLDS - 1, screened), plan.stages[-1]
    # An integrator's error grows along a window, which may be longer than the validated runs.
    judged = not (contest.named or contest.timeline.differenced.any())
    if judged and 2 * last[0].loss > np.log(errors[-1] / thresholds.LEAST_GAIN).mean():
        return None
    if len(contest.timeline.measured) >= thresholds.LONG_DATA:
        briefly = final._replace(iterations=FORGETTING)
        others, field = [run(plan, briefly, fold, last) for fold in range(FOLDS - 1)], last
    elif not contest.named and contest.trails(as_fit("", finished([last] * FOLDS), None)):
        return None
    else:
        others = [winners(fold, []) for fold in range(FOLDS - 1)]
        field = [each for fold in (*others, last) for each in fold]

    def refit() -> Any:
        return finished([run(plan, final._replace(iterations=REFIT), NO_FOLD, field)[: len(last)]])

    return plan.name, finished([*others, last]), refit
