"""Every action loads this first. It must load on any Python, to refuse one that is too old for the rest."""

from __future__ import annotations

import gc
import sys

from ansible.errors import AnsibleError

if sys.version_info < (3, 10):  # noqa: UP036
    raise AnsibleError(
        f"npuops.ascend needs Python 3.10 or later on the bastion, and Ansible runs on {sys.version.split()[0]}. "
        "Install a newer Python, and with its pip 'ansible-core>=2.16' and the collection's requirements.txt."
    )

# Ansible forks for each task and host. The garbage collector would walk, and so copy, all that a child inherits.
# These two lines save about a tenth of a converged run; docs/performance.md has the measurement.
gc.freeze()
gc.set_threshold(50_000)
