"""Evidence that a run changed nothing."""


def of_node(node):
    return node.ssh(
        "find /etc /usr/local /opt/Ascend /var/lib/npuops /lib/modules /run/ascend /sys/module"
        " -path /etc/lab -prune -o -printf '%p %s %m %C@\\n' 2>/dev/null | grep -v '^/etc ' | sort;"
        " systemctl show containerd kubelet --property=MainPID; ctr -n k8s.io images list --quiet | grep -v ^sha256"
    )


def of_cluster(cluster):
    kinds = "runtimeclasses,daemonsets,deployments,resourcequotas,clusterroles,mutatingwebhookconfigurations"
    objects = cluster.get(kinds, "--all-namespaces")["items"]
    nodes = cluster.get("nodes")["items"]
    return (
        sorted((entry["metadata"]["uid"], entry["metadata"].get("generation")) for entry in objects),
        [
            (node["metadata"]["labels"], node["metadata"]["annotations"], node["spec"].get("unschedulable"))
            for node in nodes
        ],
    )
