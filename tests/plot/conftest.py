import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure


@pytest.fixture
def ax():
    """Axes that pyplot does not know of, as in an application."""
    return Figure().subplots()


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")
