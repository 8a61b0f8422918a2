"""The RBAC roles that the manual gives, by the name that each account's roles share."""

import re

import yaml
from lab.host import CHECKOUT


def roles(name):
    pages = "".join((CHECKOUT / f"docs/{page}.md").read_text() for page in ("cluster", "volcano"))
    blocks = re.findall(r"(?s)```yaml\n(apiVersion: rbac.*?)```", pages)
    return [role for block in blocks for role in yaml.safe_load_all(block) if role["metadata"]["name"] == name]
