"""Make the pictures in docs/images, by running the examples that they follow."""

import doctest
import io
import re
import sys
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image

DOCS = Path(__file__).parent
PAGES = "plots.md", "identification.md"
WIDTH = 1100  # pixels


def main() -> None:
    """Save the figure that each block of examples draws, under the name of the image after it."""
    namespace: dict[str, object] = {}
    pages = "".join((DOCS / name).read_text(encoding="utf-8") for name in sys.argv[1:] or PAGES)
    for block, name in re.findall(r"```pycon\n(.*?)```\s*(?:!\[.*?\]\((.*?)\))?", pages, re.DOTALL):
        exec(doctest.script_from_examples(block), namespace)
        if not name:
            continue
        picture = io.BytesIO()
        plt.savefig(picture, dpi=WIDTH / plt.gcf().get_figwidth(), bbox_inches="tight")
        plt.close()
        Image.open(picture).convert("RGB").quantize(128).save(DOCS / name, optimize=True)


if __name__ == "__main__":
    main()
