"""Runs that share one report folder, each in a process of its own and, for root, as a user of its own."""

import multiprocessing
import os
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from ansible_collections.npuops.ascend.plugins.module_utils._node.verification import Card, verify
from ansible_collections.npuops.ascend.plugins.plugin_utils._report.report import write
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.all_roles import check

from support.inspections import but, verification
from support.memory_host import MemoryHost

TEAM = 61000


@dataclass(frozen=True)
class User:
    """No account is needed for these ids."""

    uid: int
    umask: int = 0o022

    def become(self):
        os.umask(self.umask)
        os.setgroups([TEAM] if self.uid else [])
        os.setgid(self.uid)
        os.setuid(self.uid)


def at_once(works, user=None):
    """Run each function in a process of its own, and return their results. An exception fails the test."""
    context = multiprocessing.get_context("fork")
    start, pipes = context.Barrier(len(works)), [context.Pipe(duplex=False) for _work in works]

    def run(work, pipe):
        try:
            start.wait()
            if user:
                user.become()
            pipe.send((work(), None))
        except BaseException as error:
            pipe.send((None, repr(error)))

    processes = [context.Process(target=run, args=(work, pipe[1])) for work, pipe in zip(works, pipes, strict=True)]
    for process in processes:
        process.start()
    ends = [pipe[0].recv() for pipe in pipes]
    for process in processes:
        process.join()
    errors = [error for _result, error in ends if error]
    assert not errors, errors
    return [result for result, _error in ends]


def new_run(scratch, folder, name="npu-1", node=None, **variables):
    """The host of a new run."""
    store = Path(tempfile.mkdtemp(dir=scratch))
    return MemoryHost(store, node, name, ascend_report_dir=str(folder), **variables)


def checked(scratch, folder, name="npu-1", statuses=None, **variables):
    """The host of a run that has checked its node, and not yet written its report."""
    verified = replace(verification(statuses), cards=[Card(0, f"SN-{name}", "7.1")])
    host = new_run(scratch, folder, name, {verify: but(verified, node={"hostname": name})}, **variables)
    check(host, ["npu_verify"], after_changes=False)
    return host


def audit(scratch, folder, name="npu-1", statuses=None, **variables):
    return write(checked(scratch, folder, name, statuses, **variables), kubeconfig_optional=True)
