"""From standardised recordings to a committee of learned candidates."""

import numpy as np

from jaxassoc._core.loops import on_cpu
from jaxassoc._core.progress import progress_bar
from jaxassoc.series._families.base import Family
from jaxassoc.series._families.registry import FAMILIES
from jaxassoc.series._search.contest import Contest
from jaxassoc.series._search.lags import dead_times
from jaxassoc.series._search.selection import Found, select
from jaxassoc.series._search.timeline import Timeline, TooFew


def search(
    rng: np.random.Generator,
    y: np.ndarray,
    u: np.ndarray,
    recording: np.ndarray,
    dtype: np.dtype,
    families: dict[str, Family] | None,
    seasons: tuple[int, ...],
    progress: bool,
) -> Found:
    """Train the named families, or all that suit, and mix the best. `TooFew` if none can be."""
    timeline = Timeline(y, u, recording, dtype, np.zeros(y.shape[1], bool), np.zeros(y.shape[1]))
    named = families or {}
    most = max((family.reach(timeline) for family in named.values()), default=1)
    if (length := min(timeline.length, len(timeline.measured))) < 2 * most + 2:
        raise TooFew(
            f"y has recordings of {length} samples, but a model that reaches back {most} needs "
            f"at least {2 * most + 2}. Give longer recordings, or fewer lags."
        )
    wanted = {kind for family in named.values() for kind in (type(family), *family.builds_on)}
    queue = [named.get(k.name) or k() for k in FAMILIES.values() if k in wanted or not named]
    with on_cpu(), progress_bar(len(queue) + 1, queue[0].title, progress) as bar:
        contest = Contest(rng, timeline, dead_times(timeline), seasons, bool(named))
        for family in queue:
            if named or family.suits(contest):
                bar.set_description(family.title)
                family.train(contest)
            bar.update()
        bar.set_description("training on all the data")
        found = select(contest, named or FAMILIES)
        bar.update()
    return found
