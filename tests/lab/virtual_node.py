"""A node under QEMU, with a stock kernel, GRUB, udev, cgroup v2 and Docker. It is emulated, so it needs no KVM."""

from __future__ import annotations

import shutil
from pathlib import Path

from . import cache, host, images, network, processes
from .furnish import furnish_virtual
from .host import SOURCES, run, write
from .node import Node

PACKAGES = (
    "systemd,systemd-sysv,dbus,udev,openssh-server,sudo,procps,iproute2,iptables,e2fsprogs,python3,docker.io,"
    "kmod,initramfs-tools,zstd,grub2-common,grub-pc-bin,dkms,gcc,make,net-tools,pciutils"
)


def root() -> Path:
    script = SOURCES / "files/vm-kernels"
    options = ("--variant=minbase", f"--include={PACKAGES}", f'--customize-hook=chroot "$1" sh -c "$(cat {script})"')
    return cache.cached(
        "vm-root",
        PACKAGES + script.read_text(),
        lambda target: cache.bootstrap("bookworm", target, *options, *cache.SLIM),
    )


class VirtualNode(Node):
    boot_seconds = 600

    def start(self) -> None:
        host.install("qemu-system-x86", "e2fsprogs")
        self._record()
        self._make_disk()
        # QEMU forwards this address's SSH port, and lets nothing else in or out.
        network.ip(self.lab.namespace, f"addr replace {self.address}/32 dev lo")
        patience = f"Host {self.address}\nConnectTimeout 60\nServerAliveCountMax 30\nHost *\n"
        write(self.lab.ssh_config, patience + self.lab.ssh_config.read_text())
        processes.spawn(
            self.folder / "supervisor.pid",
            *network.enter(self.lab.namespace),
            *("qemu-system-x86_64", "-accel", "tcg", "-smp", "2", "-m", "2G", "-nodefaults", "-display", "none"),
            *("-kernel", root() / "boot/grub/start.img", "-serial", f"file:{self.folder}/console.log"),
            *("-drive", f"file={self.folder}/disk,format=raw,if=virtio,cache=unsafe"),
            *("-nic", f"user,model=virtio-net-pci,restrict=on,hostfwd=tcp:{self.address}:22-10.0.2.15:22"),
            *("-device", "virtio-rng-pci", "-device", "pci-testdev"),
        )

    def _make_disk(self) -> None:
        upper, merged = self.folder / "upper", self.folder / "root"
        furnish_virtual(upper, self.spec, self.number, self.lab.ssh_key.with_suffix(".pub").read_text())
        shutil.copytree(self.lab.folder / "simulator", upper / "opt/lab")
        shutil.copytree(images.busybox().parent, upper / "srv/images")
        if self.lab.bytecode:
            self._keep_bytecode()
            (upper / "opt/lab-bytecode").mkdir()
            (upper / "opt/lab-bytecode").chmod(0o777)
        merged.mkdir()
        script = 'mount -t overlay -o "lowerdir=$1:$2" overlay "$3" && mke2fs -q -t ext4 -d "$3" "$4" 6G'
        run("unshare", "--mount", "sh", "-c", script, "sh", upper, root(), merged, self.folder / "disk")
