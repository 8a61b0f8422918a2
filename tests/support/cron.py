"""Set up the nightly audit as docs/monitoring.md says, under a temporary root, and start it as cron would."""

import re
import sys
from pathlib import Path

from lab.host import CHECKOUT

# All that cron gives a job, unless its file sets more.
ENVIRONMENT = {"SHELL": "/bin/sh", "PATH": "/usr/bin:/bin", "LOGNAME": "ops"}


class NightlyAudit:
    """The caller puts an inventory.yml and an ansible.cfg in `fleet`."""

    def __init__(self, root):
        page = (CHECKOUT / "docs/monitoring.md").read_text()
        section = page.partition("\n## The nightly audit\n")[2].partition("\n## ")[0]
        section = re.sub(r"/home/ops|/srv/fleet|/var/lib/ascend-report", lambda path: f"{root}{path[0]}", section)
        self.home, self.fleet, self.report = root / "home/ops", root / "srv/fleet", root / "var/lib/ascend-report"
        self.collection = self.home / ".ansible/collections/ansible_collections/npuops/ascend"
        for folder in (self.collection, self.fleet / "group_vars", self.report):
            folder.mkdir(parents=True)
        # Where Getting started puts Ansible and the collection.
        (self.home / "ansible").symlink_to(Path(sys.executable).parent.parent)
        for part in ("galaxy.yml", "meta", "playbooks", "plugins", "roles"):
            (self.collection / part).symlink_to(CHECKOUT / part)
        files = dict(re.findall(r"(?s)```\w+\n# (\S+)\n(.*?)```", section))
        self.crontab = files.pop("/etc/cron.d/ascend-audit").splitlines()
        for name, text in files.items():
            Path(name).write_text(text)

    @property
    def argv(self):
        settings = dict(line.split("=", 1) for line in self.crontab if re.match(r"\w+=", line))
        (job,) = (line for line in self.crontab if line[0].isdigit())
        *_times, user, command = job.split(maxsplit=6)
        # cron would end the command at a percent sign.
        assert (user, "%" in command) == ("ops", False)
        environment = ENVIRONMENT | {"HOME": str(self.home)} | settings
        words = [f"{name}={value}" for name, value in environment.items()]
        return ["env", "--ignore-environment", f"--chdir={self.home}", *words, environment["SHELL"], "-c", command]
