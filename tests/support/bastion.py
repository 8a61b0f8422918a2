"""Run Ansible on a lab's bastion, as a user would, and read what it printed and wrote."""

import contextlib
import hashlib
import json
import os
import re
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import yaml
from lab.fleet import Lab
from lab.host import wait_for

from support import release

# For site and remove, in a lab that has no cluster.
NODES_ALONE = ("--skip-tags", "cluster")


@dataclass(repr=False)
class Run:
    status: int
    output: str
    folder: Path

    def __repr__(self):
        return f"<exit {self.status}>"

    @property
    def text(self):
        """The output as one line, without the quotes and wrapping of Ansible's lists and warnings."""
        return " ".join(re.sub(r'",\n\s*"|\\n', " ", self.output).replace('\\"', '"').split())

    @property
    def before_recap(self):
        """All before the recap, but for the summary task's own heading and status."""
        return re.sub(r"\nTASK .*Show the summary\] \*+\n|ok: \[.*\]\n", "", self.output.rpartition("\nPLAY RECAP")[0])

    def data(self, name):
        found = json.loads((self.folder / f"ascend-report/{name}.json").read_text())
        assert release.lost_keys(name, found) == set()
        return found

    def new_data(self, name):
        """Of a playbook that has not been released."""
        return json.loads((self.folder / f"ascend-report/{name}.json").read_text())

    def suggestion(self, *words):
        """The first command in the output that has all these words."""
        return next(found for found in re.findall(r"`([^`]+)`", self.text) if all(word in found for word in words))

    @property
    def report(self):
        return self.data("report")

    @property
    def changed(self):
        return {host: int(count) for host, count in re.findall(r"(?m)^(\S+) +: ok=\d+ +changed=(\d+)", self.output)}

    @property
    def statuses(self):
        return {name: entry["status"] for name, entry in self.report["nodes"].items()}

    def checks(self, node, check_id):
        entry = self.report["cluster"] if node == "cluster" else self.report["nodes"][node]
        return [check for check in entry["checks"] if check["id"] == check_id]

    def check(self, node, check_id):
        (only,) = self.checks(node, check_id)
        return only

    def said(self, node, check_id):
        """Status, detail and fix of every check with this id, as one text."""
        return " ".join(f"{c['status']}: {c['detail']} {c['fix']}" for c in self.checks(node, check_id))

    def executions(self, host):
        """How many modules ran on the host. It needs -vvv."""
        return len(re.findall(rf"(?m)^<{re.escape(host)}> SSH: EXEC .*/python3?[\d.]*['\" ]", self.output))


class Started:
    """A command that runs in the background, in a process group of its own."""

    def __init__(self, lab, argv, env):
        self.folder = Path(tempfile.mkdtemp(prefix="run-", dir=lab.folder))
        self.log = self.folder / "output"
        self.argv = argv
        # A killed Ansible cannot delete its own folder.
        environment = lab.environment() | {"ANSIBLE_LOCAL_TEMP": str(self.folder / "tmp")} | (env or {})
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                lab.on_bastion(*argv),
                cwd=self.folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        if Path(argv[0]).name in ("ansible", "ansible-playbook"):
            self._share_packed_modules(
                lab.folder / "packed" / hashlib.sha256(repr((argv[0], env)).encode()).hexdigest()[:16]
            )

    def _share_packed_modules(self, shared):
        """Ansible packs each module once in a run, which takes a quarter of a short one. Runs that are alike share that."""
        shared.mkdir(parents=True, exist_ok=True)
        while self.process.poll() is None and not (made := list(self.folder.glob("tmp/ansible-local-*"))):
            time.sleep(0.02)
        for folder in made if self.process.poll() is None else ():
            with contextlib.suppress(FileExistsError, FileNotFoundError):
                (folder / "ansiballz_cache").symlink_to(shared)

    def wait(self):
        try:
            self.process.wait(600)
        finally:
            self.kill()
        output = self.log.read_text()
        print(f"$ {' '.join(map(str, self.argv))}\n{output[-9000:]}")
        assert "Traceback (most recent" not in output
        assert "Unexpected Exception" not in output
        return Run(self.process.returncode, output, self.folder)

    def await_text(self, *texts):
        """Wait until any of them has been printed."""

        def is_printed():
            return any(text in self.log.read_text() for text in texts)

        wait_for(f"{texts[0]!r} in {self.log}", lambda: is_printed() or self.process.poll() is not None)
        assert is_printed(), self.log.read_text()

    @contextlib.contextmanager
    def suspended(self):
        """As when a laptop sleeps. The run's background processes have left its tree, and have its environment."""
        mark = f"ANSIBLE_LOCAL_TEMP={self.folder}/tmp".encode()
        frozen = _frozen_tree(self.process.pid)
        for path in Path("/proc").glob("[0-9]*/environ"):
            with contextlib.suppress(OSError):
                # The runs of a lab share SSH's master processes.
                if mark in path.read_bytes().split(b"\0") and path.with_name("comm").read_text() != "ssh\n":
                    frozen += _frozen_tree(int(path.parent.name))
        try:
            yield
        finally:
            for pid in frozen:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGCONT)

    def kill(self):
        """As when the bastion loses power. Ansible's workers each start a session of their own."""
        if self.process.poll() is None:
            for pid in _frozen_tree(self.process.pid):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            self.process.wait()


def _frozen_tree(pid):
    with contextlib.suppress(OSError):
        os.kill(pid, signal.SIGSTOP)
        children = [
            int(child) for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split()
        ]
        return [pid, *(below for child in children for below in _frozen_tree(child))]
    return [pid]


class Bastion:
    def __init__(self, lab: Lab):
        self.lab = lab

    def start(self, playbook, *arguments, env=None, **variables):
        name = playbook if str(playbook).endswith(".yml") else f"npuops.ascend.{playbook}"
        return Started(self.lab, ["ansible-playbook", name, *arguments, "--extra-vars", json.dumps(variables)], env)

    def play(self, playbook, *arguments, env=None, **variables):
        return self.start(playbook, *arguments, env=env, **variables).wait()

    def must_play(self, playbook, *arguments, **variables):
        run = self.play(playbook, *arguments, **variables)
        assert run.status == 0, run.output[-6000:]
        return run

    def role(self, *names, **keywords):
        """A user's own playbook that has only these roles."""
        path = self.lab.folder / f"{'-'.join(names)}.yml"
        play = {
            "hosts": "all",
            "gather_facts": False,
            "become": True,
            "roles": [f"npuops.ascend.{name}" for name in names],
            **keywords,
        }
        path.write_text(yaml.safe_dump([play]))
        return path

    def command(self, *argv, env=None):
        return Started(self.lab, argv, env).wait()

    def modules(self, hosts, module, *arguments, env=None, **options):
        """Each host's result, with all that was printed under `output`."""
        become = [] if hosts == "localhost" else ["--become"]
        argv = [
            "ansible",
            hosts,
            *become,
            "-m",
            f"npuops.ascend.{module}",
            *["-a", json.dumps(options)] * bool(options),
            *arguments,
        ]
        run = self.command(*argv, env=env)
        return {
            match[1]: {"failed": match[2] in ("FAILED", "UNREACHABLE"), "output": run.text}
            | json.JSONDecoder().raw_decode(run.output, match.end())[0]
            for match in re.finditer(r"(?m)^(\S+) \| ([A-Z]+)!? => ", run.output)
        }

    def module(self, host, module, /, *arguments, **options):
        return self.modules(host, module, *arguments, **options)[host]
