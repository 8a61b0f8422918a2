"""Which build tools a node lacks, and what apt and dnf may do to get them."""

import os
from pathlib import Path

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._system import os_packages, process
from support.temporary_root import TemporaryRoot, failure, write

KERNEL = "6.1.0-30"
PLAN = "Installing:\n gcc  aarch64\n{}\nTransaction Summary\n"


@pytest.fixture
def node(monkeypatch, tmp_path):
    """It has all that a build needs, and no package manager."""
    root = TemporaryRoot(monkeypatch, tmp_path)
    root.programs |= dict.fromkeys((*os_packages.TOOLS, "ps", "chkconfig"), lambda: "")
    os.makedirs(f"/lib/modules/{KERNEL}/build")
    write("/etc/os-release", 'ID="openEuler"\nVERSION_ID="22.03"\n')
    return root


def with_apt(node, program=lambda *_words: ""):
    write("/var/lib/dpkg/status", "Package: apt")
    node.programs["apt-get"] = program


def with_dnf(node, plan):
    """As dnf does, it ends with 1 when its plan is declined."""
    node.programs["dnf"] = lambda *words: process.CommandResult(1, plan(words), "") if "--assumeno" in words else ""


def real_installs(node):
    return [
        words
        for words in node.commands
        if "install" in words and "--simulate" not in words and "--assumeno" not in words
    ]


def test_apt_counts_only_with_a_filled_database(node):
    node.programs |= {"apt-get": None, "dnf": None}
    write("/var/lib/dpkg/status")
    assert os_packages.manager() == "dnf"
    with_apt(node)
    assert os_packages.manager() == "apt"


@pytest.mark.parametrize(
    ("tool", "lacking"),
    [
        ("apt", ["tar", "gcc-12", "procps", "linux-headers-6.2"]),
        ("dnf", ["tar", "procps-ng", "chkconfig", "kernel-devel-6.2", "elfutils-libelf-devel"]),
    ],
)
def test_what_a_build_lacks_has_the_distributions_names(node, tool, lacking):
    (with_apt if tool == "apt" else with_dnf)(node, None)
    assert os_packages.missing(KERNEL) == []
    for program in ("tar", "ps", "chkconfig"):
        del node.programs[program]
    write("/boot/config-6.2", 'CONFIG_CC_VERSION_TEXT="gcc-12 (Debian 12.2.0-14) 12.2.0"\n')
    assert os_packages.missing("6.2") == lacking


def test_apt_may_not_bring_a_kernel(node):
    with_apt(node, lambda *_words: "Inst gcc (12)\nInst linux-image-6.2 (6.2)\n")
    with pytest.raises(AscendError, match=r"linux-image-6\.2") as refusal:
        os_packages.install(["gcc"], [], KERNEL)
    assert (refusal.value.changed_nothing, real_installs(node)) == (True, [])


def test_apt_removes_nothing_and_gets_lists_of_its_own_where_the_nodes_are_stale(node):
    with_apt(node, lambda *words: "" if "Dir::State::Lists" in " ".join(words) else failure("E: Unable to locate gcc"))
    os_packages.install(["gcc"], [], KERNEL)
    (command,) = real_installs(node)
    assert ("--no-remove" in command, os.listdir("/tmp")) == (True, [])


def test_apt_takes_the_bastions_files_as_its_only_source(node):
    offered = []

    def apt(*words):
        options = dict(word.removeprefix("--option=").partition("=")[::2] for word in words)
        offered.append(Path(options["Dir::Etc::SourceList"]).with_name("Packages").read_text())

    with_apt(node, apt)
    node.programs["dpkg-deb"] = lambda *_words: "Package: gcc\n"
    write("/uploads/gcc.deb", "12345")
    os_packages.install(["gcc"], ["/uploads/gcc.deb"], KERNEL)
    assert offered[-1].splitlines()[:3] == ["Package: gcc", "Filename: ./0.deb", "Size: 5"]
    assert len(real_installs(node)) == 1


@pytest.mark.parametrize("tool", ["apt", "dnf"])
def test_a_rehearsal_installs_nothing(node, tool):
    (with_apt if tool == "apt" else with_dnf)(node, lambda *_words: PLAN.format(""))
    os_packages.install(["gcc"], [], KERNEL, dry_run=True)
    assert (len(node.commands), real_installs(node)) == (1, [])


def test_dnf_may_not_downgrade(node):
    with_dnf(node, lambda _words: PLAN.format("Downgrading:\n glibc  aarch64  2.34-1\n"))
    with pytest.raises(AscendError, match="glibc") as refusal:
        os_packages.install(["gcc"], [], KERNEL)
    assert (refusal.value.changed_nothing, real_installs(node)) == (True, [])


def test_dnf_finds_a_flavours_headers_by_what_they_provide_and_leaves_kernels_out(node):
    provision = f"kernel-devel-uname-r = {KERNEL}"
    with_dnf(node, lambda words: PLAN.format("") if provision in words else "No match for argument")
    os_packages.install([f"kernel-devel-{KERNEL}"], [], KERNEL)
    (command,) = real_installs(node)
    assert {provision, "--exclude=kernel,kernel-core,kernel-modules*"} < set(command)


def test_dnf_takes_the_bastions_files_as_a_repository_so_that_it_installs_only_what_is_needed(node):
    offered = []

    def plan(words):
        folder = next(word for word in words if "reposdir" in word).rpartition("=")[2]
        offered.append(Path(folder, "repodata/primary.xml").read_text())
        return PLAN.format("")

    with_dnf(node, plan)
    rows = ["gcc\taarch64\t0:10.3-1", "requires\tglibc\t>=\t2.34", "requires\trpmlib(X)\t<=\t1", "file\t/usr/bin/gcc"]
    node.programs["rpm"] = lambda *_words: "\n".join([*rows, "file\t/usr/share/doc/gcc"])
    write("/uploads/gcc.rpm")
    os_packages.install(["gcc"], ["/uploads/gcc.rpm"], KERNEL)
    (command,), (listing,) = real_installs(node), offered
    assert ("--disablerepo=*" in command, "/uploads/gcc.rpm" in command) == (True, False)
    assert 'name="glibc" flags="GE" epoch="0" ver="2.34"' in listing
    assert [name in listing for name in ("/usr/bin/gcc", "/usr/share", "rpmlib")] == [True, False, False]


def test_a_node_with_no_repository_is_told_which_folder_to_fill(node):
    with_dnf(node, lambda _words: "There are no enabled repositories")
    with pytest.raises(AscendError) as refusal:
        os_packages.install(["gcc"], [], KERNEL)
    assert f"os/openeuler-22.03-{os.uname().machine}/" in refusal.value.fix


def test_a_node_with_no_package_manager_is_told_to_use_a_bundle(node):
    with pytest.raises(AscendError, match="npu_driver_mode: precompiled"):
        os_packages.install(["gcc"], [], KERNEL)
