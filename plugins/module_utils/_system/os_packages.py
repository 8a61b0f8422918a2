"""Build tools and a kernel's headers, through apt or dnf. The kernel itself is never touched."""

from __future__ import annotations

import contextlib
import os
import re
import tempfile
from typing import Iterator

from .._base.errors import AscendError, short_list
from . import files, process, rpm_repository

TOOLS = {
    "gcc": "gcc",
    "make": "make",
    "ifconfig": "net-tools",
    "lspci": "pciutils",
    "chattr": "e2fsprogs",
    "which": "which",
    # A .run file unpacks itself with these.
    "tar": "tar",
    "gzip": "gzip",
}
RPM_KERNELS = "kernel,kernel-core,kernel-modules*"
APT = ["apt-get", "--yes", "--quiet", "--option=DPkg::Lock::Timeout=300"]
QUIET = {"DEBIAN_FRONTEND": "noninteractive", "NEEDRESTART_MODE": "l"}
TIMEOUT = 1800


def manager() -> str:
    """Return "apt", "dnf", "yum" or "".

    The programs are looked for, because distributions' names mislead. apt counts only if dpkg's database is not empty.
    """
    rpm_tool = next((name for name in ("dnf", "yum") if process.which(name)), "")
    has_debs = os.path.isfile("/var/lib/dpkg/status") and os.path.getsize("/var/lib/dpkg/status") > 0
    return "apt" if has_debs and process.which("apt-get") else rpm_tool


def headers_package(tool: str, kernel: str) -> str:
    return f"linux-headers-{kernel}" if tool == "apt" else f"kernel-devel-{kernel}"


def compiler_of(kernel_config: str) -> str:
    """Return the versioned compiler that built a kernel, such as gcc-12, or "" if it was plain gcc."""
    named = re.search(r'(?m)^CONFIG_CC_VERSION_TEXT="(?:\S+-)?(gcc-\d+) ', kernel_config)
    return named.group(1) if named else ""


def missing(kernel: str) -> list[str]:
    """Return the OS packages that must be installed to build modules for this kernel."""
    tool = manager()
    packages = [package for program, package in TOOLS.items() if not process.which(program)]
    config = files.read_text(f"/boot/config-{kernel}") or files.read_text(f"/lib/modules/{kernel}/build/.config")
    compiler = compiler_of(config)
    if tool == "apt" and compiler and not process.which(compiler):
        packages.append(compiler)
    if not process.which("ps"):
        packages.append("procps" if tool == "apt" else "procps-ng")
    if tool != "apt" and not (process.which("chkconfig") or process.which("update-rc.d")):
        packages.append("chkconfig")
    if not os.path.isdir(f"/lib/modules/{kernel}/build"):
        packages.append(headers_package(tool, kernel))
        if tool != "apt" and not os.path.exists("/usr/include/libelf.h"):
            packages.append("elfutils-libelf-devel")
    return packages


@contextlib.contextmanager
def _apt(package_files: list[str], fresh_lists: bool) -> Iterator[list[str]]:
    """Yield an apt-get command.

    With `package_files` or `fresh_lists` it uses temporary package lists, and leaves the node's alone.
    """
    if not package_files and not fresh_lists:
        yield APT
        return
    with tempfile.TemporaryDirectory(prefix="npuops-") as folder:
        os.makedirs(f"{folder}/lists/partial")
        options = [
            f"Dir::State::Lists={folder}/lists",
            "Dir::Cache::pkgcache=",
            "Dir::Cache::srcpkgcache=",
            "APT::Sandbox::User=root",
        ]
        if package_files:
            entries = []
            for number, path in enumerate(package_files):
                os.symlink(path, f"{folder}/{number}.deb")
                control = process.must_run(["dpkg-deb", "--field", path]).rstrip()
                entries.append(
                    f"{control}\nFilename: ./{number}.deb\nSize: {os.path.getsize(path)}\nSHA256: {files.sha256(path)}\n"
                )
            files.write(f"{folder}/Packages", "\n".join(entries).encode())
            files.write(f"{folder}/sources.list", f"deb [trusted=yes] file:{folder} ./\n".encode())
            options += [f"Dir::Etc::SourceList={folder}/sources.list", f"Dir::Etc::SourceParts={folder}/none"]
        command = [*APT, *(f"--option={option}" for option in options)]
        process.run([*command, "update"], 300)
        yield command


def _with_apt(packages: list[str], package_files: list[str], dry_run: bool) -> process.CommandResult:
    # The node's own lists may be out of date, so a failure is tried again with fresh ones.
    attempts = [True] if package_files else [False, True]
    for fresh_lists in attempts:
        with _apt(package_files, fresh_lists) as apt:
            command = [*apt, "install", "--no-install-recommends", "--no-remove", "--", *packages]
            done = process.run([apt[0], "--simulate", *command[1:]], 300)
            kernels = re.findall(r"^Inst (linux-image\S*)", done.stdout, re.MULTILINE)
            if kernels:
                raise AscendError(
                    f"Installing {short_list(packages)} would also install {short_list(kernels)}.",
                    "Install them yourself.",
                )
            if done.status == 0 and not dry_run:
                done = process.run(command, TIMEOUT, QUIET)
        if done.status == 0:
            break
    return done


@contextlib.contextmanager
def _rpm_sources(package_files: list[str]) -> Iterator[list[str]]:
    """Yield the options that make dnf use only these files, as a repository. With no files, yield none."""
    if not package_files:
        yield []
        return
    with tempfile.TemporaryDirectory(prefix="npuops-") as folder:
        rpm_repository.write(folder, package_files)
        files.write(f"{folder}/npuops.repo", f"[npuops]\nname=npuops\nbaseurl=file://{folder}\ngpgcheck=0\n".encode())
        yield [
            "--disablerepo=*",
            "--enablerepo=npuops",
            f"--setopt=reposdir={folder}",
            f"--setopt=cachedir={folder}/cache",
        ]


def downgraded(transaction: str) -> list[str]:
    """Return the packages that dnf's plan would downgrade. In that plan, a long name has a line of its own."""
    section = re.search(r"(?m)^Downgrading:\n((?: .*\n)+)", transaction)
    return re.findall(r"(?m)^ (\S+)", section.group(1)) if section else []


def _with_rpm(
    tool: str, packages: list[str], package_files: list[str], kernel: str, dry_run: bool
) -> process.CommandResult:
    # Flavours such as kernel-lt and 64k name their headers otherwise, and say what they are for.
    by_provision = [
        f"kernel-devel-uname-r = {kernel}" if name == headers_package(tool, kernel) else name for name in packages
    ]
    strict = "--setopt=strict=True" if tool == "dnf" else "--setopt=skip_missing_names_on_install=False"
    options = [f"--exclude={RPM_KERNELS}", "--setopt=install_weak_deps=False", strict]
    attempts = [packages] if by_provision == packages else [packages, by_provision]
    failures = []
    with _rpm_sources(package_files) as sources:
        for wanted in attempts:
            command = [tool, "install", *sources, *options, *wanted]
            plan = process.run([*command, "--assumeno"], TIMEOUT)
            # Declining a transaction that could be resolved also exits with 1.
            if plan.status and "Transaction Summary" not in plan.stdout:
                failures.append(plan)
                continue
            if downgraded(plan.stdout):
                raise AscendError(
                    f"Installing {short_list(packages)} would downgrade {short_list(downgraded(plan.stdout))}.",
                    "Use the packages of this node's own service pack.",
                )
            if dry_run:
                return process.CommandResult(0, plan.stdout, "")
            return process.run([*command, "--assumeyes"], TIMEOUT)
    return failures[0]


def install(packages: list[str], package_files: list[str], kernel: str, dry_run: bool = False) -> None:
    """Install OS packages from `package_files` or, if there are none, from the node's repositories.

    With `dry_run`, only raise the error that the install would meet.
    """
    if not packages:
        return
    tool = manager()
    if not tool:
        raise AscendError(
            f"The node lacks {short_list(packages)} and has neither apt nor dnf.", "Use npu_driver_mode: precompiled."
        )
    if tool == "apt":
        done = _with_apt(packages, package_files, dry_run)
    else:
        done = _with_rpm(tool, packages, package_files, kernel, dry_run)
    lacking = [] if dry_run or done.status else missing(kernel)
    if done.status or lacking:
        source = "the packages folder" if package_files else "its repositories"
        raise AscendError(
            f"{tool} cannot install {short_list(lacking or packages)} from {source}: "
            + process.tail(done.stderr or done.stdout, 4),
            f"Put them and what they depend on in os/{platform()}/ in the packages folder, or use a precompiled bundle. "
            "The kernel is never changed to fit other headers.",
            "The driver was not touched.",
        )


def platform() -> str:
    """Return a name such as ubuntu-22.04-aarch64, under which the packages folder has this node's OS packages."""
    release = files.key_values(files.read_text("/etc/os-release"))
    return re.sub(
        r"[^a-z0-9._-]",
        "_",
        f"{release.get('ID', 'linux')}-{release.get('VERSION_ID', '')}-{os.uname().machine}".lower(),
    )
