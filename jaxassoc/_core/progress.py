"""The one progress bar."""

import sys

from tqdm import tqdm


def progress_bar(total: int, description: str, show: bool = True) -> tqdm:
    """A bar that appears on a terminal or in a notebook, and stays silent elsewhere."""
    notebook = "ipykernel" in sys.modules  # where an erased bar would leave an empty box
    try:
        watched = sys.stderr.isatty() or notebook
    except (AttributeError, ValueError):  # there is no stream, as under pythonw, or it is closed
        watched = False
    return tqdm(total=total, desc=description, disable=not (show and watched), leave=notebook)
