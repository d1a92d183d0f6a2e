"""A MkDocs hook that turns equations into MathML, which browsers show without a script."""

import html
import re

from latex2mathml.converter import convert

EQUATION = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)


def on_page_content(page_html, **_):
    """Convert what the arithmatex extension has marked."""
    display = {"span": "inline", "div": "block"}
    return EQUATION.sub(lambda m: convert(html.unescape(m[2]), display=display[m[1]]), page_html)
