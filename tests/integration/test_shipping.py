"""The collection as users get it, outside the checkout: on the oldest and the newest ansible-core that it supports."""

import json
import shutil
import sys
import tarfile
from pathlib import Path

import pytest
from lab import cache
from lab.host import CHECKOUT, SOURCES, run
from lab.spec import NodeSpec
from support import internals

OLDEST, NEWEST, PYTHON_FOR_NEWEST = "2.16.20", "2.22.0", "3.13"
DRIVER = {"npu_driver_version": "24.1.0"}
FLEET = (
    NodeSpec("old-python", kae=True, python="3.7", variables=DRIVER),
    NodeSpec("old-staged", "310p", python="3.7", variables=DRIVER),
    NodeSpec("new", variables=DRIVER),
    NodeSpec("new-staged", "310p", variables=DRIVER),
    NodeSpec("tarball", variables=DRIVER),
)
PINS = [
    line
    for line in (CHECKOUT / "tests/requirements.txt").read_text().split()
    if not line.startswith(("ansible-core", "resolvelib"))
]


@pytest.fixture(scope="module")
def pins(tmp_path_factory):
    path = tmp_path_factory.mktemp("pins") / "constraints.txt"
    path.write_text("\n".join(PINS))
    return path


def check_private_api(programs, folder):
    for check in internals.CHECKS:
        check(internals.Player(programs, folder / check.__name__))


def check_a_refused_plan_stops_every_host(play):
    refused = play("upgrade", ascend_upgrade_abandon=True)
    assert (refused.status, refused.output.count("Stopped - ascend_upgrade_abandon is set without --limit")) == (2, 1)
    assert "Stage the new packages" not in refused.output


def site_with_one_fork(play, node, *arguments, **variables):
    """Its installs, and the reboot of that node, are only started, and are collected by later tasks."""
    node.ssh("lab-hardware fault needs-reboot")
    site = play("site", "--forks=1", *arguments, ascend_allow_reboot=True, npu_driver_reboot_batch=2, **variables)
    node.ssh("lab-hardware heal")
    assert site.text.count("waiting for the install") == 2
    assert f"reboot.yml for {node.name}" in site.text
    return site


def check_an_upgrade_between_the_users_tasks(play, node, folder):
    tasks = {}
    for when in ("before", "after"):
        (folder / f"{when}.yml").write_text(f"- ansible.builtin.shell: npu-smi -v >/run/{when}\n")
        tasks[f"ascend_{when}_tasks"] = str(folder / f"{when}.yml")
    assert "Upgrade - 1 upgraded" in play("upgrade", "--limit", node.name, npu_driver_version="25.2.0", **tasks).text
    assert [node.read(f"/run/{when}").split()[-1] for when in ("before", "after")] == ["24.1.0", "25.2.0"]


def player(bastion, programs, collections):
    def play(playbook, *arguments, **variables):
        command = (programs / "ansible-playbook", f"npuops.ascend.{playbook}", *arguments, "-e", json.dumps(variables))
        # Of the checkout, Python sees only the program that keeps compiled code between runs.
        env = {"ANSIBLE_COLLECTIONS_PATH": str(collections), "PYTHONPATH": str(SOURCES / "files/python")}
        found = bastion.command(*command, env=env)
        assert "DEPRECATION" not in found.output
        return found

    return play


def test_all_code_that_runs_on_nodes_imports_under_python_3_7():
    program = """
import importlib, pathlib, runpy
for path in pathlib.Path("plugins/module_utils").rglob("*.py"):
    if "from ansible" not in path.read_text():
        print(importlib.import_module(".".join(path.with_suffix("").parts)).__name__)
for path in pathlib.Path().glob("roles/*/files/*.py"):
    runpy.run_path(str(path))
for path in pathlib.Path("plugins/modules").glob("*.py"):
    compile(path.read_text(), path, "exec")
"""
    imported = run(cache.python("3.7") / "bin/python", "-B", "-S", "-c", program, cwd=CHECKOUT).split()
    assert len(imported) == len(list(CHECKOUT.glob("plugins/module_utils/**/*.py"))) - 1


def test_python_3_7_has_each_name_of_the_standard_library_that_code_on_nodes_uses():
    program = """
import ast, importlib, pathlib
for path in [*pathlib.Path("plugins/module_utils").rglob("*.py"), *pathlib.Path().glob("roles/*/files/*.py")]:
    parts = list(ast.walk(ast.parse(path.read_text())))
    imported = {alias.name for part in parts if isinstance(part, ast.Import) for alias in part.names}
    for part in parts:
        if isinstance(part, ast.Attribute) and getattr(part.value, "id", None) in imported:
            print(hasattr(importlib.import_module(part.value.id), part.attr), f"{part.value.id}.{part.attr}")
"""
    found = run(cache.python("3.7") / "bin/python", "-B", "-S", "-c", program, cwd=CHECKOUT).splitlines()
    assert "True os.open" in found
    assert [line for line in found if line.startswith("False")] == []


@pytest.mark.extended
def test_the_offline_kit_runs_the_main_job_on_the_oldest_core_and_python(bastion, nodes, tmp_path, pins):
    archive = run(CHECKOUT / "tools/make-kit", tmp_path, f"ansible-core=={OLDEST}", "--constraint", pins).strip()
    run("tar", "-C", tmp_path, "-xf", archive)
    kit = tmp_path / "npuops-ascend-kit"
    with tarfile.open(next(kit.glob("npuops-ascend-*.tar.gz"))) as tarball:
        top = {name.partition("/")[0] for name in tarball.getnames()}
    assert {"plugins", "roles", "playbooks", "docs"} < top
    assert not {"tests", "extensions", "tools", ".venv"} & top
    run("unshare", "--net", kit / "install", sys.executable)
    assert "npu-08" in run(kit / "venv/bin/ansible", "ascend_nodes", "--list-hosts", cwd=kit)
    assert OLDEST in run(kit / "venv/bin/ansible", "--version")

    check_private_api(kit / "venv/bin", tmp_path)
    play, limit = player(bastion, kit / "venv/bin", tmp_path / "none"), ("--limit", "old-*")
    check_a_refused_plan_stops_every_host(play)
    site = site_with_one_fork(
        play, nodes["old-python"], *limit, kae_engines=[{"name": "hisi_zip", "vfs": 1, "vf_qos": 500}]
    )
    assert (site.status, site.statuses) == (0, {"old-python": "pass", "old-staged": "pass"})
    assert all(site.said(name, "probe.pod").startswith("pass") for name in site.statuses)
    assert "/opt/python/bin/python3" in nodes["old-staged"].ssh("systemctl cat npuops-ascend-driver")
    nodes["old-python"].ssh("systemctl restart npuops-kae")
    check_an_upgrade_between_the_users_tasks(play, nodes["old-python"], tmp_path)
    assert "chip 7 (npu-smi's NPU 7:0)" in play("find_pods", ascend_node="old-python").text


@pytest.mark.extended
def test_a_git_url_runs_the_main_job_on_the_newest_core_which_names_missing_libraries(bastion, nodes, tmp_path, pins):
    repository, programs = tmp_path / "repository", tmp_path / "venv/bin"
    shutil.copytree(CHECKOUT, repository, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    for command in (
        ["init"],
        ["add", "--all"],
        ["-c", "user.name=test", "-c", "user.email=test@lab.invalid", "commit", "--message=test"],
    ):
        run("git", *command, cwd=repository)
    run(cache.python(PYTHON_FOR_NEWEST) / "bin/python", "-m", "venv", tmp_path / "venv")
    # The pip of Debian's Python is too old to run on the newest one.
    install = (programs / "python", "-m", "pip", "install", "--constraint", pins)
    run(*install, f"ansible-core=={NEWEST}")
    run(
        programs / "ansible-galaxy", "collection", "install", "-p", tmp_path / "collections", f"git+file://{repository}"
    )

    play = player(bastion, programs, tmp_path / "collections")
    lacking = play("site", "--limit", "new").text
    assert all(f"{programs}/python -m pip install {name}" in lacking for name in ("tomlkit", "kubernetes"))
    run(*install, "--requirement", tmp_path / "collections/ansible_collections/npuops/ascend/requirements.txt")
    check_private_api(programs, tmp_path)
    check_a_refused_plan_stops_every_host(play)
    site = site_with_one_fork(play, nodes["new"], "--limit", "new*")
    assert (site.status, site.statuses) == (0, {"new": "pass", "new-staged": "pass"})
    assert site.said("new", "probe.pod").startswith("pass")
    check_an_upgrade_between_the_users_tasks(play, nodes["new"], tmp_path)


@pytest.mark.extended
def test_the_tarball_runs_the_main_job(bastion, nodes, tmp_path):
    programs = Path(sys.executable).parent
    run(programs / "ansible-galaxy", "collection", "build", "--output-path", tmp_path, CHECKOUT)
    (tarball,) = tmp_path.glob("npuops-ascend-*.tar.gz")
    run(programs / "ansible-galaxy", "collection", "install", "--force", "-p", tmp_path / "collections", tarball)

    site = player(bastion, programs, tmp_path / "collections")("site", "--limit", "tarball")
    assert (site.status, site.statuses) == (0, {"tarball": "pass"})
    assert site.said("tarball", "probe.pod").startswith("pass")
