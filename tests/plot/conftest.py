import pytest
from matplotlib.figure import Figure


@pytest.fixture
def ax():
    """Axes that pyplot does not know of, as in an application."""
    return Figure().subplots()
