"""Run one short container of our own."""

from __future__ import annotations

from ..._base.operation import changes
from ..._system import process
from . import daemon as docker_daemon
from .containers import PROBE_LABEL


@changes()
def run_container(options: list[str], image: str, script: str, seconds: int) -> process.CommandResult:
    daemon = docker_daemon.find()

    def clean_up() -> None:
        leftovers = daemon.must_run("ps", "--all", "--quiet", "--filter", f"label={PROBE_LABEL}").split()
        if leftovers:
            daemon.run("rm", "--force", *leftovers)

    # The device nodes belong to the driver's account.
    our_options = ["--label", PROBE_LABEL, "--network", "none", "--user", "0", "--entrypoint", "/bin/sh"]
    clean_up()
    try:
        return daemon.run("run", *our_options, *options, image, "-c", script, timeout=seconds)
    finally:
        clean_up()
