"""The cluster's Nodes, and which host each one is."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from ...module_utils._base.errors import AscendError
from ...module_utils._system.identity import Identity
from .._core.host import Host
from .._data import Json, dig
from . import object_plan
from .client import NODE, Cluster
from .nodes import cordon_writers, labels, name_of
from .objects import Objects


def _slim(node: Json) -> Json:
    """Drop the large fields that we do not read."""
    node["metadata"]["managedFields"] = cordon_writers(node)
    node.setdefault("status", {}).pop("images", None)
    return node


@dataclass(frozen=True)
class Machine:
    """An inventory host, with what it takes to find its Node."""

    host: str
    identity: Identity
    # From ascend_node_name.
    node_name: str

    @classmethod
    def of(cls, host: Host, identity: Identity) -> Machine:
        return cls(host.name, identity, host.settings.ascend_node_name)


class Nodes:
    def __init__(self, cluster: Cluster, only: str = "", labelled: str = "") -> None:
        self.cluster = cluster
        self._selector = f"metadata.name={only}" if only else ""
        self._labelled = labelled
        self.refresh()

    def refresh(self) -> None:
        self.by_name = {
            name_of(node): _slim(node) for node in self.cluster.each(NODE, labels=self._labelled, fields=self._selector)
        }
        self._by_id: dict[str, list[str]] = defaultdict(list)
        for name, node in self.by_name.items():
            for key in ("bootID", "machineID"):
                self._by_id[dig(node, "status", "nodeInfo", key) or "none"].append(name)

    def find(self, machine: Machine) -> Json | None:
        """Return the machine's Node, or None.

        It goes by boot id or machine id, since a host's name may differ from its Node's, or exist in another cluster too.
        """
        if not machine.node_name:
            return self._by_ids(machine)
        named = self.by_name.get(machine.node_name)
        return None if named is None or self._is_another_machine(named, machine.identity) else named

    def why_not_found(self, machine: Machine) -> AscendError:
        if machine.node_name not in self.by_name:
            return AscendError(
                "No Node of this cluster is this machine.",
                "Join it to the cluster, check the kubeconfig, or set ascend_node_name.",
            )
        own = self._by_ids(machine)
        return AscendError(
            f"ascend_node_name is {machine.node_name}, but that Node is another machine.",
            f"This one is the Node {name_of(own)}."
            if own
            else "Check the name, and that the kubeconfig is this cluster's.",
        )

    def _is_another_machine(self, node: Json, identity: Identity) -> bool:
        boot_id, machine_id = (dig(node, "status", "nodeInfo", key) for key in ("bootID", "machineID"))
        if boot_id == identity.boot_id or not (boot_id or machine_id):
            return False
        # The boot id lags after a reboot. A clone has the same machine id, but then this boot has a Node of its own.
        return machine_id != identity.machine_id or identity.boot_id in self._by_id

    def _by_ids(self, machine: Machine) -> Json | None:
        identity = machine.identity
        by_boot, by_machine = (self._by_id.get(key, []) for key in (identity.boot_id, identity.machine_id))
        if len(by_boot) == 1:
            return self.by_name[by_boot[0]]
        # Cloned machines share an id, and a renamed one leaves its old Node behind.
        own_names = (identity.hostname.lower(), machine.host.lower())
        return next((self.by_name[name] for name in (*by_boot, *by_machine) if name in own_names), None)

    def label(
        self, objects: Objects, node: Json, wanted: dict[str, str | None], annotations_too: Json | None = None
    ) -> None:
        """Set a Node's labels; None deletes one. If any changes, `annotations_too` are set in the same write."""
        changes = {key: value for key, value in wanted.items() if labels(node).get(key) != value}
        if not changes:
            return

        def text(values: dict[str, str] | dict[str, str | None]) -> str:
            return "".join(f"{key}={values[key]}\n" for key in changes if values.get(key))

        if not objects.host.check_mode:
            self.cluster.merge(
                NODE, name_of(node), {"metadata": {"labels": changes, "annotations": annotations_too or {}}}
            )
        objects.host.show_change(f"labels of Node {name_of(node)}", text(labels(node)), text(changes))
        object_plan.add_labels(objects.host, name_of(node), labels(node), changes)
        notes = dig(node, "metadata", "annotations", default={}) | (annotations_too or {})
        node["metadata"]["annotations"] = {key: text for key, text in notes.items() if text is not None}
        node["metadata"]["labels"] = {
            key: value for key, value in (labels(node) | changes).items() if value is not None
        }
