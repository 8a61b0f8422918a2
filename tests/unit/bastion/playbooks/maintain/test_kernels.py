"""No reboot into a kernel that has no driver."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._driver import dkms, driver_install
from ansible_collections.npuops.ascend.plugins.module_utils._driver.request import DriverResult
from ansible_collections.npuops.ascend.plugins.module_utils._node.inspection import inspect
from ansible_collections.npuops.ascend.plugins.plugin_utils._claims.drain import Blocked
from ansible_collections.npuops.ascend.plugins.plugin_utils._core import long_steps
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.maintain import kernels
from support.inspections import KERNEL, NEW_KERNEL, NODE, PREINSTALLED, STAGED, but
from support.package_files import bundle, driver

UPDATED = {"installed_kernels": [KERNEL, NEW_KERNEL], "next_kernel": NEW_KERNEL}
NEW_BUNDLE = bundle("24.1.0", NEW_KERNEL)


@pytest.mark.parametrize(
    ("node", "packages", "said"),
    [
        (NODE, [], ""),
        (but(NODE, UPDATED, next_kernel=KERNEL), [], ""),
        (but(PREINSTALLED, UPDATED, driver={"kernels": [NEW_KERNEL]}), [], ""),
        (but(PREINSTALLED, UPDATED, driver={"owned_by_operator": True}), [], ""),
        (but(NODE, UPDATED, next_kernel=""), [], f"DKMS builds the driver for kernel {NEW_KERNEL}"),
        (but(STAGED, UPDATED), [NEW_BUNDLE], f"the bundle for kernel {NEW_KERNEL} is staged"),
    ],
)
def test_what_the_next_kernel_needs(make_host, node, packages, said):
    assert kernels.plan_modules(make_host(packages=packages), node) == said


@pytest.mark.parametrize(
    ("node", "fix"),
    [
        (but(PREINSTALLED, UPDATED), "do that in your tasks"),
        (but(STAGED, UPDATED), "Add its bundle of 24.1.0"),
        (
            but(STAGED, UPDATED, driver={"kernels": [KERNEL, NEW_KERNEL]}, copies={"damaged_bundles": [NEW_KERNEL]}),
            "Add its bundle",
        ),
    ],
)
def test_a_kernel_that_cannot_get_the_driver_is_named(make_host, node, fix):
    with pytest.raises(Blocked, match=f"{NEW_KERNEL}.*{fix}"):
        kernels.plan_modules(make_host(packages=[bundle("25.2.0", NEW_KERNEL)]), node)


def built_by(make_host, registered):
    """`registered` has DKMS's answers, in turn."""
    answers = {
        dkms.needs: lambda kernel: dkms.DkmsNeeds(registered.pop(0), to_register=[], missing_packages=["headers"]),
        driver_install.prepare: None,
        driver_install.install: DriverResult(reboot_pending=False),
        inspect: but(NODE, UPDATED),
        dkms.build: None,
    }
    host = make_host(answers, [driver("24.1.0")])
    # Each call stands for a turn of its own, and a new claim does this.
    long_steps.forget(host)
    kernels.provide_modules(host, but(NODE, UPDATED), lambda: host.trips.append(["vacate"]))
    return [name for (name,) in host.trips if name not in ("needs", "inspect")]


def test_the_running_driver_is_installed_again_only_if_dkms_does_not_know_it(make_host):
    assert built_by(make_host, [True]) == ["vacate", "prepare", "build"]
    assert built_by(make_host, [False, True]) == ["vacate", "prepare", "install", "build"]


def test_a_package_that_does_not_use_dkms_has_a_way_on(make_host):
    with pytest.raises(Blocked, match="Reboot the node yourself"):
        built_by(make_host, [False, False])


HEADERS = f"kernel-headers-{KERNEL}"
ON_RPM = but(NODE, readiness={"package_manager": "dnf"})


class Installer:
    """A node whose installer registers the driver only if it finds what it needs."""

    def __init__(self, make_host, node, lacking, is_registered=False, prepare=None):
        self.lacking, self.is_registered, self.installs = lacking, is_registered, 0
        answers = {
            dkms.needs: lambda kernel: dkms.DkmsNeeds(self.is_registered, self.lacking, []),
            driver_install.prepare: prepare or self._prepare,
            driver_install.install: self._install,
            inspect: node,
            dkms.build: None,
        }
        self.host = make_host(answers, [driver("24.1.0")])

    def _prepare(self, names, **_others):
        self.lacking = [name for name in self.lacking if name not in names]

    def _install(self, **_arguments):
        self.is_registered, self.installs = not self.lacking, self.installs + 1
        return DriverResult(reboot_pending=False)


def test_the_headers_that_registration_needs_are_installed_first(make_host):
    node = Installer(make_host, but(ON_RPM, UPDATED), ["dkms", HEADERS])
    kernels.provide_modules(node.host, but(ON_RPM, UPDATED), lambda: None)
    assert (node.is_registered, node.host.trips[-1]) == (True, ["build"])


@pytest.mark.parametrize("prepare", [AscendError("It would downgrade kernel-headers."), lambda **_arguments: None])
def test_without_them_the_driver_is_not_touched_and_they_are_named(make_host, prepare):
    node = Installer(make_host, but(ON_RPM, UPDATED), [HEADERS], prepare=prepare)
    with pytest.raises(Blocked, match=f"{HEADERS}.*Reboot the node yourself"):
        kernels.provide_modules(node.host, but(ON_RPM, UPDATED), lambda: None)
    assert node.installs == 0


@pytest.mark.parametrize(
    ("found", "state", "installs"),
    [
        (ON_RPM, {}, 1),
        (ON_RPM, {"is_registered": True}, 0),
        (ON_RPM, {"prepare": AscendError("There is no package dkms.")}, 0),
        (but(STAGED, readiness={"package_manager": "dnf"}), {}, 0),
        (NODE, {}, 0),
    ],
)
def test_on_rpm_the_driver_is_registered_before_an_update_replaces_the_headers(make_host, found, state, installs):
    node = Installer(make_host, found, ["dkms"], **state)
    kernels.register_early(node.host, found, lambda: None)
    assert node.installs == installs
