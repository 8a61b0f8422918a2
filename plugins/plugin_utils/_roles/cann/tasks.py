"""Plan and install CANN and the toolbox."""

from __future__ import annotations

from dataclasses import dataclass

from ....module_utils._base import versions
from ....module_utils._base.errors import short_list
from ....module_utils._cann import cann_install
from ....module_utils._cann.cann_install import CannPackage
from ....module_utils._cann.cann_state import CannState, PartState
from ....module_utils._node.inspection import Inspection
from ....module_utils._vendor.cann_tree import CannPart
from ..._core import change_plan, long_steps
from ..._core.host import Host
from ..._core.problems import Problems
from ..._core.store import Slot
from ..._packages import delivery
from ..._packages.catalog import Package
from .settings import CannSettings

NAMES = {CannPart.TOOLKIT: "CANN's toolkit", CannPart.OPS: "CANN's ops", CannPart.TOOLBOX: "the toolbox"}


@dataclass(frozen=True)
class DueInstall:
    state: PartState
    package: Package


@dataclass(frozen=True)
class CannPlan:
    installs: list[DueInstall]


# By host. Lasts until the next plan.
PLAN = Slot("cann-plan", CannPlan)


def why_deferred(state: CannState) -> str:
    """Return why nothing may be replaced now, or the empty string. The toolbox waits too, since it must suit the toolkit."""
    users = sorted({user for part in state.parts for user in part.users})
    return f"the present version is in use by {short_list(users, 4)}" if users else ""


def describe(part: PartState) -> str:
    if versions.same(part.current, part.wanted):
        return f"the install of {NAMES[part.part]} {part.wanted} is unfinished"
    return f"{NAMES[part.part]}: {part.current or 'none'}, and the inventory wants {part.wanted}"


def _package(host: Host, node: Inspection, part: PartState) -> Package:
    catalog = delivery.catalog(host)
    if found := catalog.matching(part.part, part.wanted, node.family, node.arch):
        return catalog.checked(found[0])
    raise catalog.no_match_error(part.part, part.wanted, node.family, node.arch)


def plan(host: Host, node: Inspection, state: CannState, problems: Problems) -> bool:
    """Store what is to be installed now, and return whether there is anything."""
    due, installs = [part for part in state.parts if not part.is_whole], []
    if due and not CannSettings(host.variable).npu_cann_accept_eula:
        problems.add(
            "Installing CANN or the toolbox accepts Huawei's licence agreement.",
            "Read it where you downloaded the packages, and set npu_cann_accept_eula: true.",
        )
    for part in due:
        if part.is_foreign:
            problems.add(
                f"Someone else has installed version {part.wanted}, and we do not change it. It has {describe(part)}.",
                "Complete it or uninstall it with the vendor's package, or choose another version.",
            )
            continue
        with problems.collecting():
            package = _package(host, node, part)
            installs.append(DueInstall(part, package))
    if reason := why_deferred(state):
        host.warn(f"{host.name}: the change of CANN is deferred, since {reason}.")
        change_plan.defer(host, f"The change of CANN, since {reason}.")
        installs = []
    PLAN.put(host.store, CannPlan(installs), host.name)
    return bool(installs)


def install(host: Host) -> None:
    """Install what is planned. If that raises Paused, the role's next task calls this again, to collect the result."""
    installs = PLAN.require(host.store, host.name).installs
    if long_steps.is_started(host):
        long_steps.collect(host)
    elif not host.check_mode:
        packages = [
            CannPackage(due.state.part, due.package.label.version, delivery.send(host, due.package, kept=[]))
            for due in installs
        ]
        long_steps.forget(host)
        host.may_pause = long_steps.are_forks_short(host, len(host.batch()))
        for_all = host.settings.npu_driver_install_for_all
        long_steps.run(host, "the install of CANN", cann_install.install, packages, for_all)
    for due in installs:
        name, part = NAMES[due.state.part], due.state
        host.show_change(name, part.current, f"{part.wanted} from {due.package.name}")
        change_plan.change(host, f"Install {name}: {change_plan.from_to(part.current, part.wanted)}")
