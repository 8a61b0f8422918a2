"""Run the vendor's driver and firmware packages, and make sense of how they end."""

from __future__ import annotations

import os
import re
import time

from .._base.errors import AscendError, Code, Impact, short_list
from .._system import files, holders, kept_packages, process, records
from .._vendor import driver_tree, revocations
from . import build_log
from .driver_state import DriverRecord

TIMEOUT = 3000
INSTALL_LOG = "/var/log/ascend_seclog/ascend_install.log"
# The compiler's errors go to the first with DKMS, and to the second without.
BUILD_LOGS = (f"{driver_tree.DKMS_STATE}/1.0/build/make.log", "/var/log/ascend_seclog/ascend_rebuild.log")
REBOOT_NEEDED = 2
BUSY = "davinci nodes are occupied"
BUSY_ATTEMPTS = 3
ADVICE = {
    BUSY: "Stop what holds the chips, monitoring agents included, and run again.",
    "Version check does not match": "This board needs a newer driver; choose the version that the installer names.",
    "is not match, please check": "The package is for another chip, whatever its name says.",
    "Arch mismatch": "The package is for another architecture, whatever its name says.",
    "none of the chips are up": "Firmware can be flashed only under a running driver; reboot and run again.",
    "Drv_dkms_env_check failed": "The installer finds no way to build the driver. Install gcc, make and this kernel's headers.",
    revocations.REJECTED: (
        f"The node's revocation list rejects this package's boot images: use a newer driver. "
        f"If a power cut damaged {revocations.STORE}, move that folder aside."
    ),
}


def _run(argv: list[str]) -> process.CommandResult:
    # A .run file unpacks itself here and runs from there; /tmp is often small or noexec.
    scratch = f"{records.FOLDER}/unpacked"
    files.remove(scratch)
    files.make_folder(scratch)
    try:
        for attempt in range(BUSY_ATTEMPTS):
            time.sleep(attempt)
            done = process.run(argv, TIMEOUT, {"TMPDIR": scratch, "DEBIAN_FRONTEND": "noninteractive"})
            # A monitoring agent may hold a chip for just a moment.
            if BUSY not in done.output:
                break
        return done
    finally:
        files.remove(scratch)


class RevocationCheckFailed(AscendError):
    code = Code.REVOKED


def _failure(what: str, done: process.CommandResult, impact: str, since: float) -> AscendError:
    """Build the error for a failed installer, with the cause from its output or its build log."""
    errors = re.findall(r"\[ERROR\](.*)", done.output)
    message = " ".join(error.strip() for error in errors[-3:]) or process.tail(done.output)
    detail = f"{what} exited with {done.status}: {message}"
    advice, log = next((advice for sign, advice in ADVICE.items() if sign in message), ""), INSTALL_LOG
    if BUSY in message:
        detail += f" (held by {short_list([str(holder) for holder in holders.find()]) or 'an unknown process'})"
    elif re.search(r"(?i)dkms|ko_install", message):
        # A file's time is kept more coarsely than the clock's.
        written = (path for path in BUILD_LOGS if os.path.exists(path) and os.path.getmtime(path) > since - 1)
        log = next(written, INSTALL_LOG)
        text = files.read_text(log)
        detail += f"\nFrom {log}:\n{build_log.relevant_lines(text, since)}\n"
        # The installer says the same for a missing compiler and for a compile error. Its log has the real cause.
        advice = build_log.advice(text, since) or advice
    kind = RevocationCheckFailed if revocations.REJECTED in message else AscendError
    return kind(detail, advice or f"See {log}.", impact)


def check_intact(path: str) -> None:
    """Check a .deb or .rpm file with the node's own tools. The bastion has already checked a .run file."""
    tools = {".deb": ["dpkg-deb", "--contents"], ".rpm": ["rpm", "--checksig", "--nosignature"]}
    command = tools.get(os.path.splitext(path)[1])
    done = process.run([*command, path], 600) if command else None
    if done and done.status:
        raise AscendError(
            f"{os.path.basename(path)} is corrupt: {process.tail(done.output, 2)}",
            "Copy it to the packages folder again.",
        )


def uninstall_command(path: str) -> list[str]:
    """Return the command that uninstalls a .deb or .rpm package. For a .run file, return an empty list."""
    if path.endswith(".deb"):
        return ["dpkg", "--purge", process.must_run(["dpkg-deb", "--field", path, "Package"]).strip()]
    if path.endswith(".rpm"):
        return [
            "rpm",
            "--erase",
            process.must_run(["rpm", "--query", "--package", "--queryformat=%{NAME}", path]).strip(),
        ]
    return []


def install(path: str, flags: list[str], impact: str) -> bool:
    """Install a package, and return True if it asks for a reboot.

    Without --quiet, a .run file repeats its prompts for ever.
    """
    commands = {
        ".deb": ["dpkg", "--install", path],
        ".rpm": ["rpm", "--upgrade", "--oldpackage", "--replacepkgs", path],
    }
    argv = commands.get(os.path.splitext(path)[1])
    started = time.time()
    done = _run(argv or ["bash", path, *flags, "--quiet"])
    # rpm exits with 0 even when the package's own script has failed.
    info = driver_tree.install_info()
    is_half_done = bool(argv) and "Driver_Install_Type" in info and info.get("Driver_Install_Status") != "complete"
    good_statuses = (0,) if argv else (0, REBOOT_NEEDED)
    if done.status not in good_statuses or is_half_done:
        raise _failure(os.path.basename(path), done, impact, started)
    return done.status == REBOOT_NEEDED or "Reboot needed" in done.output


def uninstall(record: DriverRecord, keep_loaded: bool) -> None:
    """Uninstall the driver with the package manager, the driver's own script, or the kept .run file."""
    tree = driver_tree.find()
    script = f"{tree}/script/uninstall.sh"
    # --quiet is an error here.
    force = ["--force"] if keep_loaded else []
    if record.uninstall:
        argv = record.uninstall
    elif os.path.isfile(script):
        argv = [script, *force]
    elif record.package.name.endswith(".run") and driver_tree.install_info().get("Driver_Install_Type"):
        argv = ["bash", kept_packages.path_of(record.package), "--uninstall", *force]
    else:
        return
    started = time.time()
    done = _run(argv)
    if done.status:
        raise _failure("The driver's uninstaller", done, "The driver is still installed.", started)
    # rpm exits with 0 even when the package's own script has failed.
    version = driver_tree.version_in(tree) if tree else ""
    if version:
        raise AscendError(
            f"The uninstaller reported success but left driver {version} in {tree}.",
            f"See {INSTALL_LOG}.",
            Impact.UNKNOWN,
        )
