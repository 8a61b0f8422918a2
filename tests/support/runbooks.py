"""Read docs/runbooks.md, for the tests that follow it."""

from lab.host import CHECKOUT


def section(title):
    page = (CHECKOUT / "docs/runbooks.md").read_text()
    return page.partition(f"\n## {title}\n")[2].partition("\n## ")[0]
