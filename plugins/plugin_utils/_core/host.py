"""One host of a task, as the bastion's logic sees it. Ansible gives the real one; tests have one in memory."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from ...module_utils._base.operation import TRAITS, Reply
from ...module_utils._vendor.chip_start import is_booting
from .._settings import spelling
from .._settings.settings import Settings
from .._settings.variables import checked
from .._text import outside_text
from .calls import Answers, Call, P, R, call
from .store import RunStore
from .waiting import wait_with_progress

T = TypeVar("T")


class Host(Protocol):
    name: str
    # The host that modules run on, which differs under delegate_to.
    target: str
    play_name: str
    check_mode: bool
    # True while a run tries a step in check mode only to find out whether it is needed.
    is_dry_run: bool = False
    changed: bool
    store: RunStore
    settings: Settings
    # The process of ansible-playbook, which outlives the one that runs this task.
    run_pid: int
    # Set while the task holds the node's claim. It raises if that has been lost.
    confirm_claim: Callable[[], None] | None = None
    # Set for as long. It makes the claim outlast the task, and comes before all that raises Paused.
    keep_claim: Callable[[], None] | None = None
    # Set by a task that its playbook repeats, so that a long step may give up its fork. See long_steps.py.
    may_pause: bool = False

    def variable(self, name: str) -> Any: ...

    def variable_names(self) -> list[str]: ...

    def has_hidden_failure(self) -> bool:
        """Return whether the task that a `rescue` section handles has no_log, or a template that may turn it on."""
        return False

    def inventory_values(self, host: str, names: list[str]) -> dict[str, Any]:
        """Return these variables of any host, also one outside the run, from the inventory and the command line, or None."""

    def aliases_of(self, host: str) -> list[str]:
        """Return the names that the inventory gives a host besides its own."""

    def group(self, name: str) -> list[str]: ...

    def is_in(self, group: str) -> bool: ...

    def play_hosts(self) -> list[str]: ...

    def batch(self) -> list[str]:
        """Return the hosts that the play is working on now. With `serial` those are only some of its hosts."""

    def reached_hosts(self) -> list[str]:
        """Return the play's hosts, except those that wait for a later batch."""

    def runs_tag(self, tag: str) -> bool:
        """Whether --tags and --skip-tags let this play's tasks with that tag run."""

    def skips_tag(self, tag: str) -> bool:
        """Whether the user has named that tag in --skip-tags."""
        return tag in (self.variable("ansible_skip_tags") or [])

    def environment(self) -> dict[str, str]:
        """Return the task's `environment` keyword."""

    def add_cli_options(self, value: T) -> T:
        """Add the user's options, such as the inventory, to each command that a text or JSON suggests."""

    def warn(self, message: str) -> None: ...

    def say(self, message: str) -> None:
        """Show the progress of a task that takes long."""

    def show(self, lines: list[str]) -> None:
        """Show a summary that is also the task's result, in the way that the stdout callback allows."""

    def show_change(self, what: str, before: str, after: str) -> None:
        """Mark the task as changed, and add this to its diff."""

    def exchange(self, calls: list[Call]) -> list[Reply]:
        """Make one round trip to the node."""

    def upload_folder(self) -> str: ...

    def upload(self, local: str, remote: str) -> None: ...

    def fetch(self, remote: str, local: str) -> None:
        """Move a file from the node to the bastion."""

    def touch(self, path: str, if_it_has: str) -> bool:
        """Give a file on the node the present time, and return True, if it has that text. It runs no module."""

    def reboot(self, waits: bool = True) -> None:
        """Reboot the node. Unless it `waits`, return as soon as the node has been told to."""

    def in_background(self, work: Callable[[], None]) -> None:
        """Start work that goes on after this task has ended."""

    def _names_to_check(self) -> set[str]:
        return set(self.variable_names()) - set(self.settings.ascend_own_variables)

    def warn_of_misspellings(self) -> None:
        """Warn of variables that may be misspellings of ours. That is enough for a playbook that only reads."""
        for message in spelling.warnings(self._names_to_check()):
            self.warn(message)

    def refuse_misspellings(self) -> None:
        """Refuse variables that are very like ours, and warn of others. A playbook that changes things calls this."""
        spelling.refuse_near_misses(self._names_to_check())
        self.warn_of_misspellings()

    def is_standalone(self, name: str) -> bool:
        """Return whether the host with that name, which may be outside the run, belongs to no cluster."""
        if name == self.name:
            return not self.settings.ascend_kubernetes
        theirs, own = (
            self.inventory_values(host, ["ascend_kubernetes"])["ascend_kubernetes"] for host in (name, self.name)
        )
        if theirs is None and own is None:
            # This host's value is then the play's or the default, and so the other host has it too.
            return not self.settings.ascend_kubernetes
        return not checked("ascend_kubernetes", theirs)

    def _exchange_with_chips_up(self, calls: list[Call]) -> list[Reply]:
        """Ask in the same round trip whether chips are still booting. If they are, wait for them and ask again."""
        booting, *replies = self.exchange([call(is_booting, self.settings.npu_driver_chip_wait), *calls])
        if not booting.value:
            return replies
        self.wait_for_chips()
        return self.exchange(calls)

    def wait_for_chips(self) -> None:
        """Wait until no chip is still booting, for at most npu_driver_chip_wait."""
        seconds = self.settings.npu_driver_chip_wait
        self.say(f"waiting up to {seconds} s for the chips, which are still booting")
        wait_with_progress(self.say, "the chips", lambda: not self.run(is_booting, seconds), seconds)

    def ask(self, calls: list[Call]) -> Answers:
        """Run several reading operations in one round trip. A call that several roles make runs once."""
        distinct = {entry.function: entry for entry in calls}
        if any(distinct[entry.function] != entry for entry in calls):
            raise ValueError("one round trip cannot run an operation with two sets of arguments")
        if self.confirm_claim and any(TRAITS[function].changes_node for function in distinct):
            self.confirm_claim()
        if any(TRAITS[function].waits_for_chips for function in distinct):
            replies = self._exchange_with_chips_up(list(distinct.values()))
        else:
            replies = self.exchange(list(distinct.values())) if distinct else []
        return Answers(dict(zip(distinct, map(outside_text.clean_reply, replies), strict=True)))

    def run(self, function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        """Run one operation on the node."""
        return self.ask([call(function, *args, **kwargs)]).of(function)
