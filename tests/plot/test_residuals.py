import numpy as np
import pandas as pd
import pytest

from jaxassoc import plot, series
from tests.series.systems import linear_model, linear_plant

Y, U = linear_plant(seed=1)


def test_an_effect_that_the_model_lacks_stands_out_at_its_lag(ax):
    y = Y + 0.2 * np.roll(U, 7)
    plot.residuals(linear_model(), y, U, lags=9, ax=ax)
    own, cross = (dict(line.get_xydata().tolist()) for line in ax.lines)
    e = (y - series.predict(linear_model(), y, U))[9:]
    assert own[1] == pytest.approx(np.corrcoef(e[1:], e[:-1])[0, 1], abs=0.02)
    assert cross[7] == pytest.approx(np.corrcoef(e, U[2:-7])[0, 1], abs=0.02)
    assert cross[7] > 0.4 > 0.15 > abs(cross[-7])


def test_the_errors_of_the_right_model_stay_in_the_band_despite_gaps(ax):
    frame = pd.DataFrame({"y": Y, "u": U}).drop([50, 51, 300])
    plot.residuals(linear_model(), frame.y, frame.u, ax=ax)
    edge = ax.patches[0].get_window_extent().transformed(ax.transData.inverted()).y1
    assert edge == pytest.approx(2.576 / np.sqrt(595), rel=0.01)
    assert np.mean(np.abs(np.concatenate([line.get_ydata() for line in ax.lines])) < edge) > 0.9


def test_a_recording_too_short_for_its_lags_is_refused(ax):
    with pytest.raises(ValueError, match="fewer lags"):
        plot.residuals(linear_model(), Y[:40], U[:40], ax=ax)
