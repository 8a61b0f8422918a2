"""The files that turn a Debian root into a Kubernetes node, written before its first boot."""

from __future__ import annotations

import json
import os
import secrets
import stat
from pathlib import Path

from . import fabric, images, network
from .host import SOURCES, write
from .spec import KERNEL, NodeSpec
from .vendor import kae_modules, launcher
from .vendor.kmod import COMMANDS as KMOD_COMMANDS

# A node must not see or change the host's debugfs, sysctls, clock, devices or binfmt.
MASKED_UNITS = (
    "apt-daily-upgrade.timer",
    "apt-daily.timer",
    "e2scrub_all.timer",
    "e2scrub_reap.service",
    "fstrim.timer",
    "proc-sys-fs-binfmt_misc.automount",
    "proc-sys-fs-binfmt_misc.mount",
    "sys-kernel-config.mount",
    "sys-kernel-debug.mount",
    "sys-kernel-tracing.mount",
    "systemd-binfmt.service",
    "systemd-modules-load.service",
    "systemd-sysctl.service",
    "systemd-timesyncd.service",
    "systemd-udev-trigger.service",
    "systemd-udevd-control.socket",
    "systemd-udevd-kernel.socket",
    "systemd-udevd.service",
)
USER = "ops"


def furnish(root: Path, spec: NodeSpec, number: int, public_key: str, kubeconfig: str, kubernetes: str) -> None:
    _system(root, spec, number)
    if spec.package_manager == "dnf":
        _as_open_euler(root)
    _logins(root, public_key)
    _simulated_hardware(root, spec)
    write(root / "etc/lab/number", str(number))
    _cables(root, spec, number)
    _kubernetes(root, spec, number, kubeconfig, is_old=int(kubernetes.split(".")[1]) < 24)


def furnish_virtual(root: Path, spec: NodeSpec, number: int, public_key: str) -> None:
    _identity(root, spec, number)
    _logins(root, public_key)
    _chips(root, spec)
    _docker(root)
    write(root / "etc/lab/real-kernel", "")
    write(root / "etc/apt/sources.list", "")
    write(root / "etc/lab/prepare", _file("vm-prepare"), 0o755)
    _service(
        root,
        "lab-prepare",
        "DefaultDependencies=no\nWants=systemd-udev-settle.service\nAfter=local-fs.target systemd-udev-settle.service\nBefore=sysinit.target",
        "Type=oneshot\nRemainAfterExit=yes\nExecStart=/etc/lab/prepare",
        "sysinit",
    )
    # The simulator learns from udev that the real driver has come or gone.
    _service(
        root, "lab-chips", "StartLimitIntervalSec=0", "Type=oneshot\nExecStart=/usr/sbin/lab-hardware follow-kernel"
    )
    rule = 'KERNEL=="davinci_manager", RUN+="/bin/systemctl --no-block restart lab-chips.service"\n'
    write(root / "etc/udev/rules.d/99-lab.rules", rule)
    for unit in (unit for unit in MASKED_UNITS if unit.endswith(".timer")):
        (root / "etc/systemd/system" / unit).symlink_to("/dev/null")


def _file(name: str) -> str:
    return (SOURCES / "files" / name).read_text()


def _service(root: Path, name: str, unit: str, service: str, target: str = "multi-user") -> None:
    units = root / "etc/systemd/system"
    write(units / f"{name}.service", f"[Unit]\n{unit}\n[Service]\n{service}\n")
    (units / f"{target}.target.wants").mkdir(exist_ok=True)
    (units / f"{target}.target.wants/{name}.service").symlink_to(f"/etc/systemd/system/{name}.service")


def _identity(root: Path, spec: NodeSpec, number: int) -> None:
    write(root / "etc/hostname", f"{spec.name}\n")
    write(root / "etc/machine-id", secrets.token_hex(16) + "\n")
    # Look-ups that time out would add about 20 s to a boot.
    write(root / "etc/hosts", f"127.0.0.1 localhost\n{network.node_address(number)} {spec.name}\n")
    write(root / "etc/resolv.conf", "")


def _system(root: Path, spec: NodeSpec, number: int) -> None:
    _identity(root, spec, number)
    # Otherwise a reboot waits 90 s for containers.
    write(root / "etc/systemd/system.conf.d/fast-stop.conf", "[Manager]\nDefaultTimeoutStopSec=2s\n")
    write(root / "etc/apt/sources.list", "" if spec.immutable else "deb [trusted=yes] file:/srv/repository/deb ./\n")
    write(root / "etc/lab/prepare", _file("node-prepare"), 0o755)
    _service(
        root,
        "lab-prepare",
        "DefaultDependencies=no\nAfter=local-fs.target\nBefore=sysinit.target",
        "Type=oneshot\nRemainAfterExit=yes\nExecStart=/etc/lab/prepare",
        "sysinit",
    )
    for unit in MASKED_UNITS:
        (root / "etc/systemd/system" / unit).symlink_to("/dev/null")
    if spec.immutable:
        write(root / "etc/lab/immutable", "")


def _as_open_euler(root: Path) -> None:
    """Real dnf and rpm, and no apt or dpkg. Like a minimal openEuler, it has no tar."""
    write(
        root / "usr/lib/os-release", 'ID="openEuler"\nVERSION_ID="22.03"\nPRETTY_NAME="Debian, dressed as openEuler"\n'
    )
    write(root / "etc/dnf/vars/releasever", "22.03\n")
    write(root / "etc/yum.repos.d/lab.repo", "[lab]\nname=lab\nbaseurl=file:///srv/repository/rpm\ngpgcheck=0\n")
    (root / "usr/bin").mkdir(exist_ok=True)
    for program in ("apt", "apt-get", "dpkg", "dpkg-deb", "tar"):
        os.mknod(root / "usr/bin" / program, stat.S_IFCHR, 0)  # an overlay's way of deleting a file


def _logins(root: Path, public_key: str) -> None:
    write(root / "etc/ssh/lab_keys", public_key)
    write(root / "etc/ssh/sshd_config.d/lab.conf", "AuthorizedKeysFile /etc/ssh/lab_keys\n")
    write(root / "etc/sudoers.d/lab", f"{USER} ALL=(ALL) NOPASSWD: ALL\n", 0o440)
    _service(
        root,
        "lab-user",
        f"Before=ssh.service\nConditionPathExists=!/home/{USER}",
        f"Type=oneshot\nExecStart=/usr/sbin/useradd --create-home --uid 2000 --password * {USER}",
    )


def _chips(root: Path, spec: NodeSpec) -> None:
    write(root / "etc/lab/hardware", spec.hardware)
    write(root / "etc/lab/kubelet-root", spec.kubelet_root)
    write(root / "etc/lab/chip-start", str(spec.chip_start))
    write(root / "usr/sbin/lab-hardware", launcher("control"), 0o755)


def _simulated_hardware(root: Path, spec: NodeSpec) -> None:
    _chips(root, spec)
    write(root / "etc/lab/kernel", KERNEL)
    write(root / f"boot/vmlinuz-{KERNEL}", "")
    compiler = "x86_64-linux-gnu-gcc-12 (Ubuntu 12.3.0) 12.3.0" if spec.package_manager == "apt" else "gcc (GCC) 10.3.1"
    write(root / f"boot/config-{KERNEL}", f'CONFIG_CC_VERSION_TEXT="{compiler}"\n')
    enforcing = "#!/bin/sh\ntest -e /etc/lab/faults/selinux && echo Enforcing || echo Disabled\n"
    write(root / "usr/sbin/getenforce", enforcing, 0o755)
    (root / "usr/lib/modules" / KERNEL).mkdir(parents=True)
    for command in KMOD_COMMANDS:
        write(root / "usr/sbin" / command, launcher("kmod"), 0o755)
    write(root / "usr/sbin/systemd-detect-virt", "#!/bin/sh\ntest -e /etc/lab/faults/virtual-machine\n", 0o755)
    if spec.kae:
        write(root / "etc/lab/kae", launcher("kae_fs", str(kae_modules.MOUNT_POINT)), 0o755)
    if spec.plugin_service:
        _service(
            root,
            "lab-device-plugin",
            "After=kubelet.service\nStartLimitIntervalSec=0",
            "Restart=always\nRestartSec=1\nEnvironment=ASCEND_DOCKER_RUNTIME=True\nExecStart=/etc/lab/device-plugin",
        )
        write(root / "etc/lab/device-plugin", launcher("device_plugin", "7.3.0"), 0o755)


def _cables(root: Path, spec: NodeSpec, number: int) -> None:
    if spec.switches:
        write(root / "etc/lab/cables", json.dumps({"number": number, "switches": fabric.switches_of(spec)}))
    if spec.super_pod is not None:
        write(root / "etc/lab/super-pod", f"{spec.super_pod} {number}")


def _docker(root: Path) -> None:
    """It has no daemon.json. Its bridge and firewall rules are off, since they would load modules of the host's kernel."""
    options = "--bridge=none --iptables=false --ip-forward=false --ip-masq=false"
    write(root / "etc/default/docker", f'DOCKER_OPTS="{options}"\n')
    write(root / "etc/lab/under-docker", launcher("under_docker"), 0o755)
    wrapper = 'case " $* " in *" create "*) /etc/lab/under-docker "$@" || exit ;; esac\nexec /usr/sbin/runc "$@"'
    write(root / "usr/local/sbin/runc", f"#!/bin/sh\n{wrapper}\n", 0o755)
    # As Docker's own package ships it.
    write(root / "etc/containerd/config.toml", 'disabled_plugins = ["cri"]\n')


def _kubernetes(root: Path, spec: NodeSpec, number: int, kubeconfig: str, is_old: bool) -> None:
    write(root / "etc/containerd/config.toml", _file(f"containerd-{spec.containerd[0]}.toml"))
    # Up to 1.23 the endpoint alone is not enough. From 1.27 the flag is gone.
    engine = "--container-runtime-endpoint=unix:///run/containerd/containerd.sock"
    if is_old:
        engine += " --container-runtime=remote"
    if spec.docker:
        _docker(root)
        engine = f"--network-plugin=cni --cni-bin-dir=/usr/lib/cni --pod-infra-container-image={images.BUSYBOX}"
    addresses = {"type": "host-local", "subnet": network.pod_subnet(number), "routes": [{"dst": "0.0.0.0/0"}]}
    pods = {
        "cniVersion": "0.4.0" if is_old else "1.0.0",
        "name": "pods",
        "plugins": [{"type": "ptp", "ipam": addresses}],
    }
    write(root / "etc/cni/net.d/10-pods.conflist", json.dumps(pods))
    if spec.kubelet:
        write(root / "etc/kubernetes/kubeconfig", kubeconfig, 0o600)
        write(root / "etc/kubernetes/kubelet.yaml", _file("kubelet.yaml"))
        _service(
            root,
            "kubelet",
            "After=containerd.service docker.service\nStartLimitIntervalSec=0",
            "Restart=always\nRestartSec=1\nExecStart=/opt/kubernetes/kubelet --kubeconfig=/etc/kubernetes/kubeconfig"
            f" --config=/etc/kubernetes/kubelet.yaml --root-dir={spec.kubelet_root} {engine}",
        )
