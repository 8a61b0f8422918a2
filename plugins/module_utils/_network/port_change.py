"""Set the chips' ports, and take our settings back."""

from __future__ import annotations

import os
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from .._base import commands
from .._base.errors import AscendError
from .._base.operation import changes, reads, require_root
from .._chips.in_use import Question, require_idle
from .._system import files, records
from .._vendor import driver_tree, hccn, hccn_settings, hccn_status
from .._vendor.hccn_settings import ADDRESS, ADDRESSES, GATEWAY, TLS, ip_of
from .._vendor.hccn_tls import Certificate
from .port_record import RECORD, PortRecord, SettingChange
from .ports import AT_ONCE, Port, add_gateway_groups, read_port

LINK_SECONDS = 30
PARTLY_APPLIED = "The settings before it were made."
# Advice for the tool's errors, by a phrase in the error.
HINTS = {
    "conflicted": "Choose another address: a chip of this node has it, or the driver keeps it for the chips' own links.",
    "mtu you input": "A RoH port takes an MTU of at most 4192.",
    "No certificate": "Give the chip its certificates with hccn_tool -tls, or turn TLS off.",
}


def _set(chip: int, name: str, value: str) -> None:
    """Set one setting, and read it back, since older tools print nothing when they succeed."""
    answer = hccn.on_chip(chip, *hccn_settings.command(name, value), timeout=60)
    found = hccn_settings.live(chip, [name]).get(name, "none")
    if found != value:
        fix = next((hint for word, hint in HINTS.items() if word in answer), "Fix that, and run again.")
        reason = hccn_status.reason(answer) or f"hccn_tool reported no error, but the chip has {found}."
        raise AscendError(f"Chip {chip} did not take the {name} {value}: {reason}", fix, PARTLY_APPLIED)


def _temporary_address(name: str, chip: int) -> str:
    """Return an address in a subnet of its own.

    It is from the ranges reserved for benchmarks, so no real network has it.
    """
    return f"198.18.{chip}.1/30" if name == ADDRESS else f"2001:2:0:{chip + 1:x}::1/126"


def address_steps(name: str, present: dict[int, str], wanted: dict[int, str]) -> list[tuple[int, str]]:
    """Order the address changes so that no chip is given an address that another still has.

    The tool would refuse that. If chips exchange addresses in a cycle, one of them first gets a temporary address.
    """
    holders = {ip_of(address): chip for chip, address in present.items()}
    pending = {chip: address for chip, address in wanted.items() if present.get(chip) != address}
    steps = []

    def is_blocked(chip: int) -> bool:
        holder = holders.get(ip_of(pending[chip]), chip)
        return holder != chip and holder in pending

    while pending:
        free = [chip for chip in pending if not is_blocked(chip)]
        if free:
            chip = free[0]
            steps.append((chip, pending.pop(chip)))
        else:
            chip = holders[ip_of(next(iter(pending.values())))]
            steps.append((chip, _temporary_address(name, chip)))
        holders = {address: holder for address, holder in holders.items() if holder != chip}
    return steps


def _set_all(ports: list[Port], wanted: dict[int, dict[str, str]]) -> None:
    for name in hccn_settings.in_order(sorted({name for values in wanted.values() for name in values})):
        values = {chip: values[name] for chip, values in wanted.items() if name in values}
        if name in ADDRESSES:
            steps = address_steps(name, {port.physical_id: port.live.get(name, "") for port in ports}, values)
        else:
            # Asked anew, since a new address may have taken the gateway with it.
            steps = [
                (chip, value) for chip, value in values.items() if hccn_settings.live(chip, [name]).get(name) != value
            ]
        for chip, value in steps:
            _set(chip, name, value)


def _with_own_gateway(port: Port, wanted: dict[str, str]) -> dict[str, str]:
    """Add the port's present gateway to the wanted settings, if the port stays in its subnet.

    Otherwise a temporary address would delete a gateway that someone else has set.
    """
    kept = dict(wanted)
    for name in set(ADDRESSES) & set(wanted):
        gateway = name.replace(ADDRESS, GATEWAY)
        if gateway not in wanted and gateway in port.live:
            kept[gateway] = port.live[gateway] if hccn_settings.is_within(port.live[gateway], wanted[name]) else ""
    return kept


def _read(names: list[str]) -> list[Port]:
    with ThreadPoolExecutor(AT_ONCE) as pool:
        ports = list(pool.map(lambda chip: read_port(chip, names, PortRecord()), driver_tree.chip_nodes()))
    add_gateway_groups(ports)
    return ports


def _require_idle_chips(chips: list[int], question: Question) -> None:
    """Raise an error if one of these chips is in use. The bastion has checked too, but a job may have started since."""
    if chips:
        require_idle(replace(question, chips=sorted(set(chips))))


def _await_links(chips: list[int]) -> None:
    """Wait for the links, which a new setting may take down for a moment.

    It raises no error: the checks report the result.
    """
    deadline = time.monotonic() + LINK_SECONDS
    for chip in chips:
        while not hccn_status.has_link(hccn.on_chip(chip, "-link", "-g")) and time.monotonic() < deadline:
            time.sleep(1)


def _record_changes(port: Port, wanted: dict[str, str], record: PortRecord) -> None:
    """Record each setting's previous value and our new one, before the change is made."""
    record.switch, record.switch_port = port.switch or record.switch, port.switch_port or record.switch_port
    for name in port.differences(wanted):
        change = record.changes.setdefault(name, SettingChange(port.live.get(name, ""), port.saved.get(name, "")))
        change.ours = sorted({*change.ours, wanted[name]})


@changes()
def set_ports(wanted: dict[str, dict[str, str]], question: Question) -> None:
    """Apply settings to the chips and to /etc/hccn.conf. `wanted` has them by physical id."""
    require_root("Setting the chips' network")
    ports = _read(sorted({name for values in wanted.values() for name in values}))
    targets = [port for port in ports if str(port.physical_id) in wanted]
    for port in targets:
        if port.problem:
            raise AscendError(f"Chip {port.physical_id} cannot be read: {port.problem}.", commands.RUN_VERIFY)
    values = {port.physical_id: _with_own_gateway(port, wanted[str(port.physical_id)]) for port in targets}
    changed_live = [port for port in targets if port.needs_live_change(wanted[str(port.physical_id)])]
    _require_idle_chips(
        [chip for port in targets for chip in port.disturbed_by(wanted[str(port.physical_id)])], question
    )
    with RECORD.edited() as record:
        for port in targets:
            _record_changes(
                port, values[port.physical_id], record.ports.setdefault(str(port.physical_id), PortRecord())
            )
    if not os.path.exists(hccn.CONFIG):
        files.write(hccn.CONFIG, b"")
    _set_all(ports, {chip: {name: value for name, value in own.items() if value} for chip, own in values.items()})
    for port in targets:
        own, saved = port.to_save(values[port.physical_id]), hccn_settings.saved(port.physical_id)
        if any(saved.get(name, "") != value or name in port.conflicts for name, value in own.items()):
            hccn_settings.save(port.physical_id, own)
    _await_links([port.physical_id for port in changed_live if port.has_link])


def _changes_still_ours(chip: int, record: PortRecord) -> dict[str, SettingChange]:
    """Return our recorded changes, without the settings that someone else has changed since."""
    saved = hccn_settings.saved(chip)
    return {
        name: change
        for name, change in record.changes.items()
        if saved.get(name, "") in (*change.ours, change.was_saved, "", _temporary_address(name, chip))
    }


def _previous_settings(port: Port, undone: dict[str, SettingChange]) -> dict[str, str]:
    """Return the settings that the chip had before ours, and can take again."""
    values = {name: change.was_live for name, change in undone.items() if change.was_live}
    if port.certificate == Certificate.MISSING:
        values.pop(TLS, None)
    return values


@changes()
def unset_ports(question: Question) -> list[int]:
    """Restore the settings from before our changes.

    Return the chips that keep an address of ours until their next reset, since the tool cannot delete one.
    """
    require_root("Setting the chips' network")
    ours = {int(chip): _changes_still_ours(int(chip), record) for chip, record in RECORD.load().ports.items()}
    ports = [port for port in _read([]) if not port.problem]
    earlier = {port.physical_id: _previous_settings(port, ours.get(port.physical_id, {})) for port in ports}
    disturbed = [chip for port in ports for chip in port.disturbed_by(earlier[port.physical_id])]
    _require_idle_chips([chip for chip, values in earlier.items() if values] + disturbed, question)
    if not os.path.exists(hccn.CONFIG):
        files.write(hccn.CONFIG, b"")
    _set_all(ports, earlier)
    for chip, undone in ours.items():
        hccn_settings.save(chip, {name: change.was_saved for name, change in undone.items()})
    RECORD.save(None)
    records.remove_empty_folders()
    return [
        chip
        for chip, values in earlier.items()
        if any(name in ADDRESSES and name not in values for name in ours.get(chip, {}))
    ]


@reads()
def changed_ports() -> list[int]:
    return sorted(int(chip) for chip, record in RECORD.load().ports.items() if record.changes)
