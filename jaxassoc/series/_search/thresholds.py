"""The thresholds that decide a user's model. Errors are mean squares, over the variance."""

# Which candidates count
SIMPLER = 1.02  # a smaller model is preferred until its error is larger by this factor
LEAST_GAIN = 1.1  # by which a nonlinear candidate must somewhere beat the linear ones
SHARPNESS = 4  # a candidate's weight goes as its error to minus this power
LEAST_WEIGHT = 0.04  # that a candidate must reach at some lead
RESERVE = 1e-5  # the least weight of one that is kept, so that it can stand in for muted ones
SHORT_PAST = 4  # rows; some linear candidate needs no more

# Which families are worth their time
LEAST_FOR_NETWORKS, LEAST_FOR_LONG_LAGS = 150, 400  # samples
MOST_NETWORK_OUTPUTS, MOST_NETWORK_CHANNELS = 6, 12
SOLVED = 1e-8  # an error that leaves nothing to learn
NONLINEAR = 1.15  # a gain over the linear models that shows the system not to be linear
ROOM_TO_GAIN = 1.3  # the error of long runs over that of one step, below which only noise is left

HOPELESS = 2  # a training error after the first stage, over the best validated error
FAR_BEHIND = 2  # times the best error in the last fold; the other folds are then not trained
IN_THE_RUNNING = 10  # times the best error; an integrator's lowest order is then the only one
LONG_DATA = 4000  # samples, from which the folds share their starts

# How long runs are judged
QUIET_FOLD = 0.1  # of the best error, added to each fold's, so that a quiet one decides nothing
OUT_OF_THE_RUNNING = 100  # times the best error of the short runs; no long run is tried
NUDGE = 0.25  # the size of pulses that must not make an integrator drift, over the input's spread
DRIFT = 1 / 400  # the share of that squared drift that counts: a dead zone or friction has some

# An output is modelled by its differences while their error, over that of its levels, is below:
DIFFERENCES_IF_TREND, DIFFERENCES_IF_SLOW, DIFFERENCES_OTHERWISE = 2.0, 1.25, 0.7
TREND, SLOW = 0.15, 0.5  # shares of the variance between the folds; a trend goes one way
STILL = 0.25  # it is slow also if repeating its last value has less error over a quarter of a run

# Inputs
CLEAR_DEAD_TIME = 25  # twice the log-likelihood by which a later lag must beat the first three
CLEAR_EFFECT = 30  # a Wald statistic, beyond twice its degrees of freedom, that is not chance

# A refit has exploded if its error grows, or it runs further from the data than the folds do:
REFIT_ERROR = 4  # times the validated error
REFIT_SPANS, REFIT_FACTOR = 5, 3  # ranges of the data, plus times the distance of the calmest fold
