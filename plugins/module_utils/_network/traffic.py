"""Send pings, and the bandwidth test, from this node's chips."""

from __future__ import annotations

import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from .._base.operation import changes, reads, require_root
from .._base.str_enum import StrEnum
from .._chips.in_use import Question, users_by_chip
from .._chips.usage import current_usage
from .._system import process, procfs
from .._vendor import hccn, hccn_status

SMALL_PACKET = 64
TEST = ("ib_send_bw", "-s", "1048576", "-n", "1000")
RECEIVER_SECONDS = 900
# A test goes on in the chip when its command has ended, so a receiver resets its own even if the bastion never returns.
RECEIVE_AND_RESET = f'timeout {RECEIVER_SECONDS} "$@"; exec "$1" -i "$3" -roce_test reset'


class PingResult(StrEnum):
    ARRIVED = "arrived"
    LOST = "lost"
    # A small packet arrives, and a full-sized one does not.
    TOO_BIG = "too_big"
    NOT_SENT = "not_sent"


@dataclass(frozen=True)
class Ping:
    chip: int
    # An address or, over HCCS, an SDID.
    target: str
    size: int = 0
    over_hccs: bool = False
    result: PingResult = PingResult.NOT_SENT
    commands: int = 0
    # The tool's message, if the ping was not sent.
    error: str = ""
    # Some packet came back, so the target exists.
    is_answered: bool = False


def _version_option(address: str) -> list[str]:
    return ["-inet6"] if ":" in address else []


def _ping_once(ping: Ping, size: int) -> str:
    if ping.over_hccs:
        return hccn.on_chip(ping.chip, "-hccs_ping", "-g", "sdid", ping.target, timeout=90)
    word = "ipv6_address" if ":" in ping.target else "address"
    return hccn.on_chip(ping.chip, "-ping", *_version_option(ping.target), "-g", word, ping.target, "pkt", str(size))


def _send(ping: Ping) -> Ping:
    """Send a ping. If nothing comes back, try a small packet, to tell an MTU problem from a broken path."""
    answer = _ping_once(ping, ping.size)
    lost = hccn_status.packets_lost(answer)
    if lost is None:
        return replace(ping, commands=1, error=hccn_status.reason(answer) or "hccn_tool gave no reason")
    is_answered = hccn_status.is_answered(answer)
    if is_answered or ping.over_hccs:
        return replace(
            ping, result=PingResult.LOST if lost else PingResult.ARRIVED, commands=1, is_answered=is_answered
        )
    small_packet_arrives = hccn_status.packets_lost(_ping_once(ping, SMALL_PACKET)) == 0
    return replace(
        ping,
        result=PingResult.TOO_BIG if small_packet_arrives else PingResult.LOST,
        commands=2,
        is_answered=small_packet_arrives,
    )


@reads()
def send_pings(pings: list[Ping]) -> list[Ping]:
    """Send the pings, and return them with their results. Eight run at once over RoCE, and one at a time over HCCS."""
    require_root("Pinging from a chip")
    with ThreadPoolExecutor(8) as roce, ThreadPoolExecutor(1) as hccs:
        futures = [(hccs if ping.over_hccs else roce).submit(_send, ping) for ping in pings]
    return [future.result() for future in futures]


@dataclass(frozen=True)
class Transfer:
    chip: int
    # The receiver's address.
    address: str
    # The process that runs the receiver.
    pid: int = 0
    megabytes_per_second: float | None = None


def _idle(transfers: list[Transfer], question: Question) -> list[Transfer]:
    """Return the transfers whose chips are still idle. The plan has checked too, but a job may have started since."""
    busy = users_by_chip(current_usage(question.timeout), question, [transfer.chip for transfer in transfers])
    return [transfer for transfer in transfers if transfer.chip not in busy]


def _reset(chip: int) -> None:
    hccn.on_chip(chip, "-roce_test", "reset")


@changes()
def start_receivers(transfers: list[Transfer], question: Question) -> list[Transfer]:
    """Start the receiving side of each bandwidth test. Return those that were started, with their pids."""
    require_root("The bandwidth test")
    (program, environment), started = hccn.program(), []
    for transfer in _idle(transfers, question):
        _reset(transfer.chip)
        test = [program, "-i", str(transfer.chip), "-roce_test", *_version_option(transfer.address), *TEST, "-tcp"]
        receiver = subprocess.Popen(
            ["sh", "-c", RECEIVE_AND_RESET, "sh", *test],
            stdin=subprocess.DEVNULL,
            env={**os.environ, "PATH": process.search_path(), **environment},
            start_new_session=True,
        )
        started.append(replace(transfer, pid=receiver.pid))
    return started


def _measure(transfer: Transfer) -> Transfer:
    # This command takes `address` for IPv6 too.
    test = [*_version_option(transfer.address), *TEST, "address", transfer.address, "-tcp"]
    _reset(transfer.chip)
    answer = hccn.on_chip(transfer.chip, "-roce_test", *test, timeout=120)
    _reset(transfer.chip)
    return replace(transfer, megabytes_per_second=hccn_status.average_bandwidth(answer))


@changes()
def run_senders(transfers: list[Transfer], question: Question) -> list[Transfer]:
    """Run the sending side of each bandwidth test, one at a time, so that they do not share a switch's uplink."""
    require_root("The bandwidth test")
    return [_measure(transfer) for transfer in _idle(transfers, question)]


@changes()
def stop_receivers(started: list[Transfer]) -> None:
    """Stop the receivers, and wait for their processes.

    Each ends with a reset, which would otherwise stop the next test.
    """
    for transfer in started:
        _reset(transfer.chip)
    deadline = time.monotonic() + 30
    while any(procfs.arguments(transfer.pid) for transfer in started) and time.monotonic() < deadline:
        time.sleep(0.1)
