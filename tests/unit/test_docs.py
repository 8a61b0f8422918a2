"""The manual agrees with the code."""

import ast
import re
import subprocess
import sys
import tomllib

import pytest
import yaml
from ansible_collections.npuops.ascend.plugins.doc_fragments.attributes import ModuleDocFragment
from ansible_collections.npuops.ascend.plugins.modules import npu_reset
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.shared.interface import Role
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.shared.registry import every_role
from ansible_collections.npuops.ascend.plugins.plugin_utils._settings.variables import SPEC
from lab.host import CHECKOUT
from support import surface

PAGES = [CHECKOUT / "README.md", CHECKOUT / "CONTRIBUTING.md", *sorted(CHECKOUT.glob("docs/*.md"))]


def test_the_reference_is_current():
    generated = subprocess.check_output([sys.executable, CHECKOUT / "tools/reference.py"], text=True)
    assert (CHECKOUT / "docs/reference.md").read_text() == generated, "run `make reference`"


def test_every_check_id_has_its_line_in_troubleshooting():
    documented = set(re.findall(r"(?m)^\| `([a-z]+\.[a-z_]+)` \|", (CHECKOUT / "docs/troubleshooting.md").read_text()))
    assert documented == surface.check_ids(CHECKOUT)


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_a_page_names_only_files_and_variables_that_exist(page):
    text = page.read_text()
    assert [link for link in re.findall(r"\]\(([^):#]+)[#)]", text) if not (page.parent / link).exists()] == []
    variables = set(
        re.findall(r"\b(?:npu_(?:driver|runtime|cann|network|sharing|cluster|verify)|ascend|kae)_[a-z_]+\b", text)
    )
    others = {
        "ascend_nodes",
        "kae_nodes",
        "kae_info",
        "ascend_install",
        "ascend_toolkit_install",
        "ascend_check",
        "ascend_filelist",
        "ascend_accept_plan",
        "ascend_accept_result",
        "ascend_found_pods",
        "ascend_explanation",
        "ascend_fabric_result",
        "ascend_history_result",
        "ascend_maintain_plan",
        "ascend_maintain_result",
        "ascend_quarantine_result",
        "ascend_repair_result",
        "ascend_upgrade_plan",
        "ascend_upgrade_result",
        "npu_verify_result",
    }
    assert variables - set(SPEC) - others == set()


def test_site_applies_each_role_that_plans():
    tasks = yaml.safe_load((CHECKOUT / "playbooks/tasks/change_node.yml").read_text())
    applied = [(task["ansible.builtin.import_role"]["name"], task["tags"]) for task in tasks[:-1]]
    planning = [role for role in every_role() if type(role).plan is not Role.plan]
    assert applied == [(f"npuops.ascend.{role.ansible_name}", role.name) for role in planning]


@pytest.mark.parametrize(
    "playbook",
    sorted([*CHECKOUT.glob("playbooks/*.yml"), *CHECKOUT.glob("playbooks/plays/*.yml")]),
    ids=lambda path: path.name,
)
def test_no_play_takes_its_strategy_from_ansible_cfg(playbook):
    plays = [play for play in yaml.safe_load(playbook.read_text()) if "ansible.builtin.import_playbook" not in play]
    assert {play.get("strategy") for play in plays} == {"linear"}


def test_the_entry_for_an_older_kubespray_is_valid_toml_when_written_without_quotes():
    block = re.search(r"(?s)2\.23 and older.*?```yaml\n(.*?)```", (CHECKOUT / "docs/containerd.md").read_text())[1]
    written = tomllib.loads("".join(f"{key} = {value}\n" for key, value in yaml.safe_load(block)["options"].items()))
    assert (written["BinaryName"][0], written["SystemdCgroup"]) == ("/", True)


def test_the_changelog_has_this_version_and_its_public_modules():
    version = yaml.safe_load((CHECKOUT / "galaxy.yml").read_text())["version"]
    releases = yaml.safe_load((CHECKOUT / "changelogs/changelog.yaml").read_text())["releases"]
    assert version in releases
    announced = {module["name"] for release in releases.values() for module in release.get("modules", [])}
    public = {
        path.stem
        for path in CHECKOUT.glob("plugins/modules/*.py")
        if "short_description: Internal" not in path.read_text()
        # The changelog's tool announces the others when their version is released.
        and re.search(r"version_added: (\S+)", path.read_text())[1] in releases
    }
    assert public - announced == set()


def test_the_changelog_announces_each_playbook_as_a_new_playbook():
    releases = yaml.safe_load((CHECKOUT / "changelogs/changelog.yaml").read_text())["releases"].values()
    announced = {entry["name"] for release in releases for entry in release.get("objects", {}).get("playbook", [])}
    for path in CHECKOUT.glob("changelogs/fragments/*.yml"):
        announced |= {entry["name"] for entry in yaml.safe_load(path.read_text()).get("add object.playbook", [])}
    assert announced == {path.stem for path in CHECKOUT.glob("playbooks/*.yml")}


def test_npu_reset_is_not_called_idempotent():
    page = yaml.safe_load(npu_reset.DOCUMENTATION)
    fragment = getattr(ModuleDocFragment, page["extends_documentation_fragment"].split(".")[-1].upper(), None)
    assert yaml.safe_load(fragment or ModuleDocFragment.DOCUMENTATION)["attributes"]["idempotent"]["support"] == "none"


def test_each_safety_promise_names_a_test_that_ci_runs():
    section = (CHECKOUT / "docs/lab.md").read_text().partition("## The safety promises")[2].partition("\n## ")[0]
    named = re.findall(r"\[`(test_\w+)`\]\(\.\./(\S+)\)", section)
    assert len(named) == section.count("\n| ") - 1
    for name, path in named:
        source = ast.parse((CHECKOUT / path).read_text())
        (test,) = [entry for entry in source.body if getattr(entry, "name", "") == name]
        marks = [*test.decorator_list, *(entry for entry in source.body if isinstance(entry, ast.Assign))]
        assert not re.search(r"mark\.(extended|compat|vm|skip|xfail)", " ".join(map(ast.unparse, marks))), name
