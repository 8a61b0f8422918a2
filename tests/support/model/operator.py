"""An operator who runs playbooks on the model, and kills them."""

from ansible_collections.npuops.ascend.plugins.module_utils._base.check import FAIL, Check

from support.inspections import but
from support.schedules import Command

from .bastion import Run
from .fleet import PHASE
from .play import finished


def fails_with(node, *versions):
    """The node fails its checks while it has one of these drivers, once an installer has run."""
    verify, broken = node.verify, [Check("driver.loaded", FAIL, "It does not load.")]

    def answer(expected):
        is_broken = node.installer and node.driver.version in versions
        return but(verify(expected), checks=broken) if is_broken else verify(expected)

    node.verify = answer


class Operator:
    """Runs playbooks on a fleet of the model. The inventory wants a new driver, and allows reboots."""

    def __init__(self, fleet, inventory):
        self.fleet, self.inventory = fleet, inventory

    def start(self, playbook, *limit, bastion="first", **variables):
        return Run(self.fleet, bastion, Command(playbook, limit, variables), self.inventory)

    def run(self, playbook, *limit, **variables):
        return finished(self.fleet, Command(playbook, limit, variables), self.inventory)

    def phase(self, name="a"):
        return self.fleet.member(name)["metadata"]["labels"].get(PHASE)

    def kill_in(self, phase, started):
        while self.phase() != phase:
            assert started.process.is_alive, f"The run has ended before the phase {phase}."
            self.fleet.clock.sleep(0.01)
        self.fleet.clock.kill(started.process)
