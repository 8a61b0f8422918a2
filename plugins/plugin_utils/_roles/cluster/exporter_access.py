"""The NetworkPolicy of npu-exporter, which has no login and names every tenant's Pods."""

from __future__ import annotations

import ipaddress
import re

from ....module_utils._base.errors import AscendError
from ..._data import Json
from ..._kube.daemon_set import NAMESPACE, NETWORK_POLICY
from ..._settings.variables import DNS_LABEL


def _peer(scraper: str) -> Json:
    # By namespace and not by a Pod's label, which any tenant could set.
    if re.fullmatch(DNS_LABEL, scraper):
        return {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": scraper}}}
    try:
        return {"ipBlock": {"cidr": str(ipaddress.ip_network(scraper, strict=False))}}
    except ValueError:
        raise AscendError(
            f"npu_cluster_exporter_scrapers has {scraper!r}, which is neither a namespace nor an address.",
            "Write each as in monitoring, 192.0.2.7 or 192.0.2.0/24.",
        ) from None


def peers(scrapers: list[str]) -> list[Json]:
    return [_peer(scraper) for scraper in scrapers]


def policy(name: str, selector: dict[str, str], port: int, scrapers: list[str]) -> Json:
    """Return a NetworkPolicy that lets only the scrapers in, and nothing out."""
    spec: Json = {"podSelector": {"matchLabels": selector}, "policyTypes": ["Ingress", "Egress"]}
    # A rule that names no peer would let everyone in.
    if scrapers:
        spec["ingress"] = [{"from": peers(scrapers), "ports": [{"port": port, "protocol": "TCP"}]}]
    return NETWORK_POLICY.new(name, NAMESPACE, spec=spec)
