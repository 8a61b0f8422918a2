"""The base of every action plugin: check the options, call one function, report."""

from __future__ import annotations

import contextlib
import importlib
from typing import Any

from ansible.module_utils.common.yaml import yaml_load
from ansible.plugins.action import ActionBase

from ...doc_fragments import cluster
from ...module_utils._base import wire
from ...module_utils._base.errors import AscendError, NodeUnusable, as_ascend_error
from .._core.host import Host
from .._core.long_steps import Paused
from .._data import Json, library, plain
from .._results import outcome
from .._results.outcome import CHANGE_FAILED, PLAN_REFUSED, RUN_STOPPED
from .._roles import preflight
from .._settings.variables import validator_spec
from .host import AnsibleHost


def documented_options(module: str) -> Json:
    """Return the argument spec of a module that runs on the bastion. Its documentation is the only source."""
    documentation = yaml_load(importlib.import_module(f"...modules.{module}", __package__).DOCUMENTATION)
    options = documentation["options"]
    if "npuops.ascend.cluster" in documentation.get("extends_documentation_fragment", []):
        options |= yaml_load(cluster.ModuleDocFragment.DOCUMENTATION)["options"]
    return validator_spec(options)


def preload_kubernetes() -> None:
    """Import the Kubernetes client while Ansible loads an action, before it forks, so that no task imports it again."""
    with contextlib.suppress(AscendError):
        library("kubernetes")


class Action(ActionBase):  # type: ignore[misc]
    """A task that runs `perform` on the bastion. `_results/outcome.py` says how its errors reach the summary."""

    OPTIONS: Json = {}  # noqa: RUF012

    def perform(self, host: Host, options: Json) -> Json | None:
        raise NotImplementedError

    def _attempt(self, host: Host, options: Json) -> Json | None:
        return self.perform(host, options)

    def run(self, tmp: None = None, task_vars: Json | None = None) -> Json:
        result: Json = super().run(tmp, task_vars)
        options = plain(self.validate_argument_spec(self.OPTIONS)[1])
        host = AnsibleHost(self, task_vars or {})
        try:
            result.update(wire.dump(self._attempt(host, options) or {}))
        except Paused as paused:
            result.update(paused.task_result())
        except (AscendError, OSError) as caught:
            result.update(outcome.failed_result(as_ascend_error(caught)))
        except NodeUnusable as error:
            # Ansible knows its own error, and marks the host as unreachable or failed.
            raise (error.__cause__ or error) from None
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)
        extras: dict[str, Any] = {
            "ansible_facts": host.facts,
            "diff": host.diffs if self._task.diff else [],
            "_ansible_verbose_always": host.asks_to_show_result,
        }
        return {
            "changed": host.changed,
            **{key: value for key, value in extras.items() if value},
            **host.add_cli_options(result),
        }


class NodeAction(Action):
    """A role's change to one node. Its error goes into the report, and the node's later changes are skipped."""

    def __init_subclass__(cls) -> None:
        preload_kubernetes()

    def _attempt(self, host: Host, options: Json) -> Json | None:
        if outcome.of(host, host.name).errors:
            return {"skipped": True, "msg": "An earlier task stopped this node."}
        with outcome.recording(host, PLAN_REFUSED):
            preflight.before_change(host)
        with outcome.recording(host, CHANGE_FAILED):
            return self.perform(host, options)


class PlaybookAction(Action):
    """A task of a playbook that has no report. Its error goes into the playbook's summary.

    One node's turn in a rollout catches its own errors: see `run_and_record` in _rollout/turn.py.
    """

    def _attempt(self, host: Host, options: Json) -> Json | None:
        with outcome.recording(host, RUN_STOPPED):
            return self.perform(host, options)
