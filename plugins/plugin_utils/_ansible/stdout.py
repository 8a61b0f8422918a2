"""Decide what we may print. Ansible's stdout belongs to its stdout callback, whose output a program may parse."""

from __future__ import annotations

import enum

from ansible import constants, context


class Callback(enum.Enum):
    # It shows no task's result, so we print progress and the summary ourselves.
    DEFAULT = enum.auto()
    # It prints the summary from the task's result. A callback hears nothing while a task runs, so we print progress.
    OURS = enum.auto()
    # We print nothing.
    OTHER = enum.auto()


BY_NAME = {
    "default": Callback.DEFAULT,
    "ansible.builtin.default": Callback.DEFAULT,
    "ansible.legacy.default": Callback.DEFAULT,
    "npuops.ascend.summary": Callback.OURS,
}


def callback() -> Callback:
    """Return which stdout callback this run has."""
    # The `ansible` command has callbacks of its own, unless bin_ansible_callbacks is set.
    is_ad_hoc = "module_name" in context.CLIARGS
    if is_ad_hoc and (context.CLIARGS.get("one_line") or not constants.DEFAULT_LOAD_CALLBACK_PLUGINS):
        return Callback.OTHER
    return BY_NAME.get(constants.DEFAULT_STDOUT_CALLBACK, Callback.OTHER)
