"""What every run loads on the bastion before its first task."""

import subprocess
import sys

from lab.host import CHECKOUT


def test_planning_does_not_load_the_downloader():
    program = "import sys, plugins.plugin_utils._roles.all_roles; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], cwd=CHECKOUT, text=True).split()
    assert "plugins.plugin_utils._packages.sources" in loaded
    assert "ansible.module_utils.urls" not in loaded
