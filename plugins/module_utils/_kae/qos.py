"""Read and set a function's QoS, its share of the engine.

It is written to the PF's alg_qos, and read from the function's own.
"""

from __future__ import annotations

import errno
import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Callable, Sequence, TypeVar

from .._base.errors import AscendError, Impact, short_list
from .._system import files, pci
from . import kae_devices
from .kae_devices import KaeFunction

T = TypeVar("T")
DEBUGFS = "/sys/kernel/debug"
LOCKDOWN_FILE = "/sys/kernel/security/lockdown"
FIRST_REVISION = 0x30
DEFAULT_TIMEOUT = 10
LOCKDOWN = (
    "The kernel is in lockdown, which forbids opening alg_qos.",
    "Boot without lockdown; Secure Boot usually turns it on.",
)
CAUSES = {
    errno.EAGAIN: "the engine stayed busy or in reset (EAGAIN)",
    errno.ETIMEDOUT: "the PF did not answer its VF, or its hardware disagrees with the stored value (ETIMEDOUT)",
    errno.EINVAL: "the driver refused it, as it does when a register times out or the PF does not wake (EINVAL)",
    errno.ENODEV: "the driver does not know the function any more (ENODEV)",
}


@dataclass(frozen=True)
class QosReading:
    value: int | None
    # Why there is no value.
    error: str = ""


def parse_value(given: object, device: str) -> int:
    if not re.fullmatch(r"\+?[0-9]{1,9}", str(given).strip()) or not 1 <= int(str(given)) <= 1000:
        raise AscendError(
            f"The QoS for {device} is {given!r}, which is out of range.", "Give a whole number from 1 to 1000."
        )
    return int(str(given))


def parse_address(given: object) -> str:
    address = pci.full_address(str(given))
    if not address:
        raise AscendError(
            f"{given!r} is not a PCI address.",
            'Write it like "0000:3a:00.1", in quotes: YAML reads some addresses as numbers.',
        )
    return address


def find(address: str) -> KaeFunction:
    function = kae_devices.describe(address)
    if function:
        return function
    if os.path.exists(f"{pci.DEVICES}/{address}"):
        ids = ":".join(pci.attribute(address, name) for name in ("vendor", "device"))
        raise AscendError(f"{address} is not a KAE device (it is {ids}).", "The module kae_info lists those that are.")
    raise AscendError(
        f"There is no PCI device {address}.", "Create the VFs first; the module kae_info lists those that exist."
    )


def _file(engine: str, address: str) -> str:
    return f"{DEBUGFS}/{engine}/{address}/alg_qos"


def check_support(function: KaeFunction, needs_driver: bool = True) -> None:
    """Raise an error that says why, if this function's QoS cannot be set."""
    if 0 < function.revision < FIRST_REVISION:
        raise AscendError(
            f"{function.pf} has revision {function.revision:#x}, and this hardware has no QoS.",
            "QoS needs revision 0x30 or later.",
        )
    path = _file(function.engine, function.pf)
    try:
        # Lockdown refuses this even for reading.
        os.close(os.open(path, os.O_RDONLY))
    except PermissionError as error:
        if error.errno == errno.EPERM:
            raise AscendError(*LOCKDOWN) from error
        raise AscendError(f"Only root can open {path}.", "Run this with become: true.") from error
    except FileNotFoundError as error:
        if not os.path.ismount(DEBUGFS) and not files.list_folder(DEBUGFS):
            raise AscendError(f"debugfs is not mounted on {DEBUGFS}.", f"mount -t debugfs none {DEBUGFS}") from error
        if re.search(r"\[(integrity|confidentiality)\]", files.read_text(LOCKDOWN_FILE)):
            raise AscendError(*LOCKDOWN) from error
        if os.path.isdir(os.path.dirname(path)):
            raise AscendError(
                f"This {function.engine} driver or engine has no QoS: {path} is missing.",
                "QoS needs Linux 5.14, openEuler's 5.10, or KAE 2.",
            ) from error
        if needs_driver:
            raise AscendError(
                f"{function.pf} is not bound to {function.engine}.", f"modprobe {function.engine}"
            ) from error


def _retry_while_busy(path: str, flags: int, act: Callable[[int], T], timeout: float) -> T:
    """Open the file and call `act` once with it. While the engine is busy, try again until the timeout.

    Each try opens the file again: every read repeats the whole exchange, and a second write would be ignored.
    """
    deadline = time.monotonic() + timeout
    while True:
        try:
            descriptor = os.open(path, flags)
            try:
                return act(descriptor)
            finally:
                os.close(descriptor)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                raise
        time.sleep(0.1)


def _cause(error: OSError) -> str:
    return LOCKDOWN[0].rstrip(".") if error.errno == errno.EPERM else CAUSES.get(error.errno or 0, str(error.strerror))


def is_readable(function: KaeFunction) -> bool:
    return os.path.exists(_file(function.engine, function.address))


def read(function: KaeFunction, timeout: float = DEFAULT_TIMEOUT) -> QosReading:
    if not is_readable(function):
        if function.driver == function.engine:
            return QosReading(None, "not readable: it has no alg_qos file")
        return QosReading(None, f"not readable: it is bound to {function.driver or 'no driver'}")
    # A read does not wake a suspended function, so trying again is of no use.
    asleep = pci.attribute(function.address, "power/runtime_status") == "suspended"
    try:
        text = _retry_while_busy(
            _file(function.engine, function.address), os.O_RDONLY, lambda fd: os.read(fd, 256), 0 if asleep else timeout
        )
    except OSError as error:
        return QosReading(None, "the function is suspended" if asleep else _cause(error))
    if not text.strip().isdigit() or not int(text):
        return QosReading(
            None,
            f"it reads {text.strip().decode(errors='replace')}, so the hardware timed out or disagrees with the stored value",
        )
    return QosReading(int(text))


def read_all(functions: list[KaeFunction], timeout: float = DEFAULT_TIMEOUT) -> dict[str, QosReading]:
    """Read the QoS of these functions, by PCI address.

    A VF's read can take 2 s, so cards are read in parallel. The functions of one card share a mailbox, and are read in
    turn.
    """

    def of_card(pf: str) -> dict[str, QosReading]:
        return {function.address: read(function, timeout) for function in functions if function.pf == pf}

    with ThreadPoolExecutor(16) as pool:
        return {
            address: reading
            for card in pool.map(of_card, {function.pf for function in functions})
            for address, reading in card.items()
        }


def _write(function: KaeFunction, value: int, timeout: float, done: list[str]) -> None:
    # Always through its own PF: older drivers accept another card's address, and throttle a function of theirs.
    line = f"{function.address} {value}\n".encode()
    try:
        _retry_while_busy(_file(function.engine, function.pf), os.O_WRONLY, lambda fd: os.write(fd, line), timeout)
    except OSError as error:
        raise AscendError(
            f"Cannot set {function.address} to {value}: {_cause(error)}.",
            "See dmesg.",
            f"{short_list(done)} was set." if done else Impact.NONE,
        ) from error


def resolve(entries: Sequence[tuple[object, object]]) -> dict[KaeFunction, int]:
    """Check each device and value as the user gave them. One error names all that are not valid."""
    wanted: dict[KaeFunction, int] = {}
    errors = []
    for device, given in entries:
        try:
            address = parse_address(device)
            value, function = parse_value(given, address), find(address)
            check_support(function)
            if wanted.setdefault(function, value) != value:
                raise AscendError(f"{address} is listed with both {wanted[function]} and {value}.", "Keep one.")
        except AscendError as error:
            errors.append(f"{error.detail} {error.fix}")
    if errors:
        raise AscendError("\n".join(dict.fromkeys(errors)))
    return wanted


@dataclass(frozen=True)
class QosResult:
    """An entry of the kae_qos module's result, whose keys are public."""

    device: str
    engine: str
    pf: str
    qos: int
    before: int | None
    changed: bool
    readable: bool
    verified: bool


def converge(
    wanted: dict[KaeFunction, int], check_mode: bool = False, timeout: float = DEFAULT_TIMEOUT
) -> list[QosResult]:
    """Write the values that differ, and read them back."""
    before = read_all(list(wanted), timeout)
    to_write = [function for function, value in wanted.items() if before[function.address].value != value]
    after = dict(before)
    if not check_mode:
        for number, function in enumerate(to_write):
            _write(function, wanted[function], timeout, [done.address for done in to_write[:number]])
        after.update(read_all(to_write, timeout))
        wrong = []
        for function in filter(is_readable, to_write):
            found = after[function.address]
            if found.value != wanted[function]:
                reading = f"failed: {found.error}" if found.error else f"gives {found.value}"
                wrong.append(f"{function.address} was set to {wanted[function]}, but reading it back {reading}")
        if wrong:
            raise AscendError(
                f"{short_list(wrong)}.",
                "See dmesg, and whether the device plugin sets it too.",
                "Every value was written.",
            )
    return [
        QosResult(
            device=function.address,
            engine=function.engine,
            pf=function.pf,
            qos=value,
            before=before[function.address].value,
            changed=function in to_write,
            readable=is_readable(function),
            verified=after[function.address].value == value,
        )
        for function, value in wanted.items()
    ]
