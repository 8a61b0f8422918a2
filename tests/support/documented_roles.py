"""The RBAC roles that the manual gives, by the name that each account's roles share."""

import re

import yaml
from lab.host import CHECKOUT


def roles(name):
    blocks = re.findall(r"(?s)```yaml\n(apiVersion: rbac.*?)```", (CHECKOUT / "docs/cluster.md").read_text())
    return [role for block in blocks for role in yaml.safe_load_all(block) if role["metadata"]["name"] == name]
