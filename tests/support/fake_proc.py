"""A /proc in a folder, for tests that need processes of other users and of containers."""

import os

NAMESPACES = ("pid", "user", "mnt")
CONTAINER = "0::/system.slice/docker-" + "ab" * 32 + ".scope"


class FakeProc:
    def __init__(self, folder):
        self.folder = folder
        (folder / "net").mkdir(parents=True)
        (folder / "net/unix").write_text("Num RefCount Protocol Flags Type St Inode Path\n")
        self.add("self", "python3")

    def add(self, pid, name, *arguments, uids="0 0 0 0", own=(), cgroup="0::/user.slice", mode=0o755):
        """`own` lists the namespaces that it does not share with the node, and "root" if it has other files."""
        process = self.folder / str(pid)
        for inside in ("ns", "fd", "files"):
            (process / inside).mkdir(parents=True)
        (process / "comm").write_text(f"{name}\n")
        (process / "cmdline").write_text("\0".join([name, *arguments, ""]))
        (process / "status").write_text(f"Name:\t{name}\nUid:\t" + "\t".join(uids.split()) + "\n")
        (process / "cgroup").write_text(f"{cgroup}\n")
        (process / "files" / name).touch()
        (process / "files" / name).chmod(mode)
        (process / "exe").symlink_to(process / "files" / name)
        (process / "root").symlink_to(process / "files" if "root" in own else self.folder)
        for kind in NAMESPACES:
            (process / "ns" / kind).symlink_to(f"{kind}:[{pid if kind in own else 0}]")
        return process

    def listen(self, pid, path):
        """Give the process a listening socket, as systemd does when it passes one on."""
        with (self.folder / "net/unix").open("a") as table:
            table.write(f"0000000000000000: 00000002 00000000 00010000 0001 01 {pid}00 {path}\n")
        os.symlink(f"socket:[{pid}00]", self.folder / f"{pid}/fd/3")
