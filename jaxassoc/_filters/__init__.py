"""Networks whose synapses are filters: the machinery behind `fir` and `delay`."""
