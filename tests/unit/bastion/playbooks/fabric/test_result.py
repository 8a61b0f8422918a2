"""The fabric playbook's answer, as a task's result and as a file."""

import json

from ansible_collections.npuops.ascend.plugins.plugin_utils._fabric import rounds
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.fabric import result


def test_a_ports_warning_is_not_under_the_key_that_ansible_prints(ports):
    ports.fault("weak-optics-2")
    host = ports.host()
    rounds.begin(host)
    answer = result.conclude(host)
    assert "warnings" not in answer
    saved = json.loads((ports.root / "report/fabric.json").read_text())["warnings"]
    assert [(entry["physical_id"], entry["kind"]) for entry in saved] == [(2, "optics")]
    assert answer["port_warnings"] == saved
