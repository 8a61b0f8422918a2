"""The report's closed nodes and open cases."""

from __future__ import annotations

from .._claims import claim_store, service_record
from .._claims.service_record import Closed, ServiceRecord
from .._core.host import Host
from .._kube.node_list import Nodes
from .._results import outcome
from .._text.grouping import Message, group_hosts, host_lines

# By host.
Records = dict[str, ServiceRecord]
HEADINGS = {Closed.NEW: "CLOSED", Closed.QUARANTINED: "QUARANTINED", Closed.RESERVED: "RESERVED"}
MOST_SHOWN = 6
WHERE_MORE = "see the report."


def known(host: Host, nodes: Nodes | None) -> Records:
    """Return the records of the run's hosts, also the empty ones. A host is left out if its record is not known."""
    by_host = {
        record.host: record for node in (nodes.by_name.values() if nodes else []) if (record := service_record.of(node))
    }
    records = {}
    for name in host.reached_hosts():
        found = outcome.of(host, name)
        if found.is_standalone:
            if state := claim_store.SEEN.get(host.store, name):
                records[name] = service_record.of(claim_store.as_node(name, state))
        elif nodes and found.machine and (node := nodes.find(found.machine)):
            records[name] = service_record.of(node)
        elif name in by_host:
            records[name] = by_host[name]
    return records


def without_empty(records: Records) -> Records:
    return {name: record for name, record in sorted(records.items()) if record}


def lines(records: Records) -> list[str]:
    """Return the summary's lines."""
    result = []
    for state, heading in HEADINGS.items():
        closed = [(name, Message(str(record.closed))) for name, record in records.items() if record.state == state]
        if closed:
            result += [heading, *host_lines(group_hosts(closed), MOST_SHOWN, WHERE_MORE)]
    if cases := [(name, Message(str(case))) for name, record in records.items() for case in record.cases]:
        result += ["OPEN CASES", *host_lines(group_hosts(cases), MOST_SHOWN, WHERE_MORE)]
    return result


def waiting_for_accept(records: Records) -> list[str]:
    """Return the hosts that only `accept` keeps closed."""
    new = {name: record.closed for name, record in records.items() if record.closed and record.state == Closed.NEW}
    return [name for name, closure in new.items() if closure.needs_acceptance]
