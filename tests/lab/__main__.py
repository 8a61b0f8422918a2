"""The lab's commands. `tests/lab/run` and the Makefile call these."""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import sys

from . import slice_pods
from .demo_fleets import FLEETS
from .fleet import Lab
from .host import CHECKOUT, LabError, say, write

NEXT_STEPS = """
Three nodes are verified. Their Ascend parts are simulated; everything else is real. Try next:

  tests/lab/run ansible-playbook npuops.ascend.site              # changes nothing this time
  tests/lab/run ansible npu-1 -b -a 'lab-hardware fault health 5 Critical 40F84E00'
  tests/lab/run ansible-playbook npuops.ascend.verify            # names the chip; see demo-report/report.html
  tests/lab/run ansible-playbook npuops.ascend.find_pods -e ascend_device=unhealthy
  tests/lab/run ansible-playbook npuops.ascend.repair -e ascend_node=npu-1 -e ascend_allow_reset=true
  tests/lab/run ansible-playbook npuops.ascend.upgrade -e @tests/lab/upgrade.yml
  tests/lab/run kubectl get nodes -L npuops.ascend/upgrade
  make lab-down
"""


NEXT_STEPS_OF_TRAINING = """
Four nodes are accepted, and real pings have proved their 32 ports. Their Ascend parts are simulated. Try next:

  tests/lab/run ansible-playbook npuops.ascend.rank_table        # see demo-report/rank_table.json
  tests/lab/run ansible npu-2 -b -a 'lab-hardware fault switch-mtu 5 1500'
  tests/lab/run ansible-playbook npuops.ascend.fabric            # names the port, and its switch
  tests/lab/run ansible npu-2 -b -a 'lab-hardware heal'
  tests/lab/run ansible npu-3 -b -a 'lab-hardware fault slow-chip 6 90'
  tests/lab/run ansible-playbook npuops.ascend.accept --limit npu-3    # names the chip; see demo-report/report.html
  make lab-down
"""
NEXT_STEPS_OF_INFERENCE = """
npu-1's chips 2 and 3 are split, and npu-2's can be shared. Their Ascend parts are simulated. Try next:

  tests/lab/run ansible-playbook npuops.ascend.find_pods -e ascend_node=npu-1          # names each Pod's slice
  tests/lab/run ansible-playbook npuops.ascend.site --limit npu-1 -e @tests/lab/halves.yml      # deferred
  tests/lab/run ansible-playbook npuops.ascend.maintain --limit npu-1 -e @tests/lab/halves.yml -e ascend_upgrade_evict=true -e ascend_allow_data_loss=true
  make lab-down
"""
NEXT_STEPS_OF_DOCKER = """
One host with Docker and no cluster is verified. Its Ascend parts are simulated; everything else is real. Try next:

  tests/lab/run ansible npu-1 -b -a 'docker run -d --name job --runtime ascend -e ASCEND_VISIBLE_DEVICES=3 lab.invalid/busybox:1'
  tests/lab/run ansible-playbook npuops.ascend.find_pods -e ascend_node=npu-1          # names the container
  tests/lab/run ansible-playbook npuops.ascend.upgrade -e npu_driver_version=25.2.0    # deferred
  tests/lab/run ansible npu-1 -b -a 'docker rm -f job'
  tests/lab/run ansible-playbook npuops.ascend.upgrade -e npu_driver_version=25.2.0
  make lab-down
"""
# As in the example ansible.cfg. The user's own environment wins.
SUMMARY_CALLBACK = {"ANSIBLE_STDOUT_CALLBACK": "npuops.ascend.summary"}
# The playbooks that a fleet's demo runs, and what it says afterwards.
DEMOS = {
    "": (["site"], NEXT_STEPS),
    "training": (["site", "fabric", "accept"], NEXT_STEPS_OF_TRAINING),
    "inference": (["site"], NEXT_STEPS_OF_INFERENCE),
    "docker": (["site"], NEXT_STEPS_OF_DOCKER),
}


def _start_report_folder(lab: Lab) -> None:
    """Give the lab an empty folder of its own, so that its results never mix with an earlier lab's or a real fleet's."""
    folder = CHECKOUT / "demo-report" if lab.name == "demo" else lab.folder / "report"
    if folder.exists():
        shutil.rmtree(folder)
    write(lab.folder / "group_vars/all.json", json.dumps({"ascend_report_dir": str(folder)}))
    # The runbooks look for it here.
    (lab.folder / "ascend-report").symlink_to(folder)


def main() -> int:
    parser = argparse.ArgumentParser(prog="lab")
    parser.add_argument("--fleet", default="", choices=FLEETS)
    parser.add_argument("action", choices=("up", "down", "demo", "run"))
    parser.add_argument("command", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()
    os.umask(0o022)
    lab = Lab()
    if arguments.action == "down":
        lab.down()
        say("the lab is down")
    elif arguments.action == "run":
        if not arguments.command:
            raise LabError("usage: tests/lab/run COMMAND [ARGUMENT...]")
        if not lab.is_up():
            raise LabError("The lab is not running. Start it with `make lab` or `make demo`.")
        os.execvpe("nsenter", lab.on_bastion(*arguments.command), SUMMARY_CALLBACK | lab.environment())
    else:
        fleet = FLEETS[arguments.fleet]
        lab.up(fleet, cluster=any(spec.kubelet for spec in fleet))
        _start_report_folder(lab)
        say("the bare nodes are up; converge them with `tests/lab/run ansible-playbook npuops.ascend.site`")
    if arguments.action == "demo":
        playbooks, next_steps = DEMOS[arguments.fleet]
        for playbook in playbooks:
            command = lab.on_bastion("ansible-playbook", f"npuops.ascend.{playbook}")
            if status := subprocess.call(command, env=SUMMARY_CALLBACK | lab.environment()):
                return status
        if arguments.fleet == "inference":
            for name, devices in slice_pods.start_two_on_one_chip(lab).items():
                say(f"the Pod {name} sees {devices}")
        print(next_steps)
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except LabError as error:
        sys.exit(f"lab: {error}")
