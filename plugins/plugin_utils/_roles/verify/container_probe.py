"""The probe of a host with no cluster: two real containers each look at a chip, and run npu-smi."""

from __future__ import annotations

from dataclasses import replace

from ....module_utils._base import commands, wire
from ....module_utils._base.check import FAIL, PASS, SKIPPED, Check, Status
from ....module_utils._base.errors import AscendError, Code
from ....module_utils._chips.in_use import users_by_chip
from ....module_utils._node import standalone
from ....module_utils._node.standalone import PassedProbe
from ....module_utils._node.verification import Verification
from ..._chips.usage.questions import question
from ..._core.host import Host
from ..._data import Json
from ..._engine import engines
from ..._engine.interface import RunContainer
from ..._text.times import utc
from ..shared.members import serves_handler
from . import probe_script

SEE_LOG = "See docs/docker.md, and /var/log/ascend-docker-runtime/runtime-run.log on the host."
KIND = Check("probe.container", PASS, "container", SEE_LOG)
# As vllm-ascend's manual gives them.
USUAL_MOUNTS = (
    "/usr/local/dcmi",
    "/usr/local/bin/npu-smi",
    "/usr/local/Ascend/driver/lib64",
    "/usr/local/Ascend/driver/version.info",
    "/etc/ascend_install.info",
)
# Docker's own failures, as against the container's.
DOCKER_FAILED = 125


def _result(status: Status, detail: str, fix: str = "") -> Check:
    return replace(KIND, status=status, detail=detail, fix=fix)


def _fingerprint(verified: Verification) -> Json:
    return {"node": wire.dump(verified.node), "versions": wire.dump(verified.versions)}


def _free_chips(host: Host, verified: Verification, wanted: list[int]) -> tuple[list[int], bool]:
    """Return the chips to probe, and whether they are a lone die of an A3."""
    numbers = [chip.physical_id for chip in verified.usage.chips if chip.physical_id is not None]
    in_use = users_by_chip(verified.usage, question(host), numbers)
    free = [chip for chip in verified.usage.chips if chip.physical_id not in (None, *in_use) and chip.is_sound]
    chosen = [chip for chip in free if chip.physical_id in wanted] if wanted else free[:1]
    if verified.node.family == "a3":
        # Prefer a module whose dies are both free, and take each free die of the chosen modules.
        whole = [chip for chip in free if sum(other.npu_id == chip.npu_id for other in free) > 1]
        if whole and not wanted:
            chosen = whole[:1]
        cards = {chip.npu_id for chip in chosen}
        chosen = [chip for chip in free if chip.npu_id in cards]
    numbers = [chip.physical_id for chip in chosen if chip.physical_id is not None]
    return numbers, verified.node.family == "a3" and len(numbers) % 2 == 1


def _options_by_method(verified: Verification, chips: list[int]) -> dict[str, list[str]]:
    """Return the options of `docker run` for each of the two ways to give a container its chips."""
    managers = ["davinci_manager", "hisi_hdc"]
    if verified.node.family != "950":
        managers.append("devmm_svm")
    # With -v, Docker would make a folder in the place of a path that is missing.
    by_hand = [f"--mount=type=bind,readonly,source={path},target={path}" for path in USUAL_MOUNTS]
    by_hand += [f"--device=/dev/{name}" for name in (*(f"davinci{chip}" for chip in chips), *managers)]
    by_runtime = [f"--runtime={verified.node.handler}", f"--env=ASCEND_VISIBLE_DEVICES={','.join(map(str, chips))}"]
    return {"Through the runtime": by_runtime, "With --device": [*by_hand, "--env=ASCEND_VISIBLE_DEVICES="]}


def _run(host: Host, run_container: RunContainer, options: list[str], is_one_die: bool) -> Check:
    image, seconds = host.settings.npu_verify_probe_image, host.settings.npu_verify_probe_timeout
    if is_one_die:
        options = [*options, "--env=ONE_DIE=yes"]
    try:
        done = host.run(run_container, options, image, probe_script.SCRIPT, seconds)
    except AscendError as error:
        detail = f"The container did not finish in {seconds} s." if error.code == Code.TIMED_OUT else error.detail
        return _result(FAIL, detail, SEE_LOG)
    if done.status == DOCKER_FAILED and "Unable to find image" in done.stderr and "Downloaded newer" not in done.stderr:
        fix = f"Put its archive in images/ in the packages folder, and run {commands.SITE}."
        return _result(SKIPPED, f"The host cannot get the image {image}.", fix)
    return probe_script.judge(KIND, done.stdout.strip() or done.stderr.strip(), done.status, is_one_die)


def check_host(
    host: Host, verified: Verification, passed: PassedProbe | None, on_chips: list[int] | None = None
) -> Check:
    """Return the check probe.container.

    `passed` is the host's last pass. It stays valid while nothing changes, so that a busy host need not give up a chip.
    """
    settings = host.settings
    chips, is_one_die = _free_chips(host, verified, on_chips or [])
    engine = engines.BY_NAME.get(verified.node.engine)
    run_container = engine.container_runner() if engine else None
    if run_container is None:
        return _result(SKIPPED, "Without a cluster, only Docker can run the probe.")
    if not serves_handler(verified):
        return _result(SKIPPED, "A container could not start while other checks fail.")
    is_due = settings.npu_verify_probe_again and chips and not host.check_mode
    if passed and passed.fingerprint == _fingerprint(verified) and not is_due:
        return _result(PASS, f"A container passed at {passed.at}, and nothing that it proved has changed since.")
    if not settings.npu_verify_probe_image:
        return _result(
            SKIPPED, "No probe image is set, so no container has proved the host.", "Set npu_verify_probe_image."
        )
    if not chips:
        return _result(SKIPPED, "No chip is free for the probe.", f"Run {commands.VERIFY} when one is.")
    if host.check_mode:
        return _result(SKIPPED, "No container is started in check mode.")
    for method, options in _options_by_method(verified, chips).items():
        check = _run(host, run_container, options, is_one_die)
        if check.status == FAIL:
            host.run(standalone.keep_probe, None)
            return replace(check, detail=f"{method}: {check.detail}")
        if check.status != PASS:
            return check
    host.run(standalone.keep_probe, PassedProbe(utc(), _fingerprint(verified)))
    return replace(check, detail=f"{check.detail} That held both through the runtime and with --device.")
