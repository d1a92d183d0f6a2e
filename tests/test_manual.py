import pkgutil
import re
from pathlib import Path

import jaxassoc

DOCS = Path(__file__).parents[1] / "docs"


def test_the_textbook_page_names_functions_that_exist():
    rows = [row for row in (DOCS / "textbook.md").read_text().splitlines() if row.startswith("|")]
    names = set(re.findall(r"`([\w.]+)`", "\n".join(rows)))
    assert len(names) > 80
    assert [name for name in names if not callable(pkgutil.resolve_name(f"jaxassoc.{name}"))] == []


def test_the_reference_has_every_module():
    listed = re.findall(r"^::: jaxassoc\.(\w+)", (DOCS / "api.md").read_text(), re.MULTILINE)
    assert sorted(listed) == [n for n in jaxassoc.__all__ if not callable(getattr(jaxassoc, n))]
