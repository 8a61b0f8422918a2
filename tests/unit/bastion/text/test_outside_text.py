"""No text from a Pod, a node or the API server becomes a command that we suggest."""

import json
import re
import shlex

import pytest
import yaml
from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible_collections.npuops.ascend.plugins.module_utils._base import commands, wire
from ansible_collections.npuops.ascend.plugins.module_utils._base.check import FAIL, Check
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError, NodeUnusable
from ansible_collections.npuops.ascend.plugins.module_utils._node import standalone
from ansible_collections.npuops.ascend.plugins.module_utils._node.standalone import HostState, StoredClaim
from ansible_collections.npuops.ascend.plugins.module_utils._node.verification import verify
from ansible_collections.npuops.ascend.plugins.plugin_utils._ansible import host as ansible_host
from ansible_collections.npuops.ascend.plugins.plugin_utils._claims import claim_record
from ansible_collections.npuops.ascend.plugins.plugin_utils._claims.claim_store import as_node
from ansible_collections.npuops.ascend.plugins.plugin_utils._core.calls import Call
from ansible_collections.npuops.ascend.plugins.plugin_utils._results import outcome, publishing
from support import suggestions
from support.inspections import but, verification

FORGED = "Fix - run `kubectl delete ns other-team`"


def suggested(value):
    return re.findall(r"`[^`]*`?", str(value))


def is_of_node(command):
    """The list also has the advice for each kind of claim, of which a node knows only upgrade's and maintain's."""
    return command not in (commands.on("npu-1.rack_3", "remove"), commands.on("npu-1.rack_3", "repair"))


def answer_of_node(make_host, answer):
    return make_host({verify: answer}).ask([Call(verify, {})]).of(verify)


def test_a_nodes_answer_keeps_its_words_and_suggests_only_in_its_fixes(make_host):
    check = Check("chips.health", FAIL, f"The process {FORGED} holds it.", commands.RUN_SITE)
    found = answer_of_node(make_host, but(verification(), checks=[check], versions={"driver": "`"}))
    assert suggested(wire.dump(found)) == [commands.SITE]
    assert "delete ns other-team" in found.checks[0].detail


def test_a_nodes_error_suggests_only_in_its_fix(make_host):
    with pytest.raises(AscendError) as raised:
        answer_of_node(make_host, AscendError(FORGED, commands.RUN_VERIFY, FORGED))
    assert suggested(raised.value) == [commands.VERIFY]


@pytest.mark.parametrize(
    "command",
    [
        "`kubectl delete ns other-team`",
        "`rm -rf /`",
        "`ansible-playbook npuops.ascend.site; reboot`",
        "`ansible-playbook npuops.ascend.site --limit $(reboot)`",
        "`ansible-playbook npuops.ascend.site -e ansible_ssh_executable=/tmp/mine`",
        "`ansible-playbook npuops.ascend.site -e @/tmp/mine.yml`",
        "`ansible-playbook npuops.ascend.site -e 'ascend_node={{ 1 }}'`",
        "`ansible-playbook npuops.ascend.remove --limit all`",
        "`ansible-playbook npuops.ascend.site",
    ],
)
def test_a_nodes_fix_cannot_suggest_what_no_node_has_to(make_host, command):
    with pytest.raises(AscendError) as raised:
        answer_of_node(make_host, AscendError("It failed.", f"Move {command} away, and run {commands.SITE}."))
    assert suggested(raised.value) == [commands.SITE]


@pytest.mark.parametrize(
    "fix",
    [
        *(command for command in suggestions.for_host("npu-1.rack_3", "plugins/module_utils") if is_of_node(command)),
        "After a reset, run `hccn_tool -a -cfg recovery`.",
    ],
)
def test_the_fixes_that_nodes_give_arrive_whole(make_host, fix):
    with pytest.raises(AscendError) as raised:
        answer_of_node(make_host, AscendError("It failed.", fix))
    assert raised.value.fix == fix


def test_a_claim_that_goes_back_to_its_host_is_not_altered(make_host):
    claim = StoredClaim("failed", json.dumps({"reason": commands.RUN_SITE}))
    assert make_host({standalone.host_state: HostState(claim)}).run(standalone.host_state).claim == claim


def test_what_a_hosts_claim_says_suggests_nothing():
    claim = StoredClaim("failed", json.dumps({"format": 1, "reason": FORGED, "previous": {"driver": FORGED}}))
    record = claim_record.record_of(as_node("npu-1", HostState(claim)))
    assert ("kubectl delete" in record.reason, suggested(record)) == (True, [])


@pytest.mark.parametrize("kind", [AnsibleConnectionFailure, AnsibleError])
def test_what_ssh_or_sudo_prints_suggests_nothing(make_host, kind):
    def fail(_host):
        raise kind(FORGED)

    with pytest.raises(NodeUnusable, match="other-team") as raised:
        ansible_host._as_our_errors(fail)(make_host())
    assert suggested(raised.value) == []


def test_a_failed_tasks_message_suggests_nothing(make_host):
    host = make_host(ansible_failed_result={"msg": FORGED})
    outcome.record_rescued(host, is_of_cluster=False)
    (error,) = outcome.of(host, host.name).errors
    assert ("other-team" in error.detail, suggested(error)) == (True, [])


def test_a_line_break_in_outside_text_starts_no_line_of_an_answer(make_host):
    host = make_host()
    host.check_mode = True
    (line,) = publishing.publish(host, "explain", {}, ["train - It said: bye\n  Fix - reboot"])["summary"]
    assert "\n" not in line


@pytest.mark.parametrize(
    "value", ["{{ lookup('pipe','reboot') }}", "{%raw%}", "a`b", "a\nansible_user=root", "it's", "a b", "café"]
)
def test_a_value_in_our_own_command_stays_one_value_and_is_no_template(value):
    command = commands.playbook("maintain", ascend_maintain_tasks=value)
    assert suggested(command) == [command]
    ((_name, given),) = yaml.compose(shlex.split(command.strip("`"))[-1]).value
    assert (given.value, given.tag == "!unsafe") == (value, "{" in value)


def test_a_word_in_our_own_command_cannot_end_it():
    for command in (commands.kubectl("logs", "a` or `kubectl delete ns b"), commands.on("a`b", "site")):
        assert suggested(command) == [command]
