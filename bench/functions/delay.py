"""Networks with learned delays."""

from bench.functions._networks import (
    KEY,
    RATE,
    filter_cases,
)
from jaxassoc import delay

MAX_DELAY = 17


def network(units):
    return delay.init(KEY, (3, units, 7, 2), MAX_DELAY)


filter_cases(delay, network, {"learning_rate": RATE, "delay_rate": RATE}, None)
