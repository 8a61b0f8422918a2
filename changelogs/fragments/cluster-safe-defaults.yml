---
breaking_changes:
  - npu_cluster, kae - a run on part of the fleet (``--limit``, or a play for some of the hosts) no longer changes or deletes the
    device plugins, the exporter, the RuntimeClass, admission or quotas, which the other nodes share. It labels its own Nodes and creates
    what they lack. To apply such a change, run ``site`` without ``--limit``; with ``--tags cluster`` it touches no node.
  - npu_cluster - ``npu_cluster_guard`` no longer defaults to ``false``. Unset, the guard is on wherever the cluster can carry it. It now also
    refuses our RuntimeClass to a Pod that requests no chip, and the variable ``MOUNT_BY_RUNTIME_FOR_DP``. ``site`` leaves it off while a
    running workload would be refused at its next restart, and names that workload. Before upgrading, run ``site --check``, and add the
    namespaces of such workloads, and of CronJobs like them, to ``npu_cluster_guard_exempt_namespaces``. To stay unguarded, set
    ``npu_cluster_guard`` to ``false``.
  - npu_cluster - npu-exporter was open to every Pod, and now has a NetworkPolicy. Before upgrading, add the namespace or address of your
    Prometheus to ``npu_cluster_exporter_scrapers``, unless it runs in ``monitoring`` or ``kube-system``. Also let the bastion get, create
    and patch the NetworkPolicy ``kube-system/npuops-ascend-exporter``, as the roles in docs/cluster.md do. Until then ``site`` leaves the
    exporter as it is, and fails with that advice.
  - npu_verify - while the guard is on, the new check ``node.allocation`` fails a node where a Pod has chips that it was not allocated, as
    through ``ASCEND_VISIBLE_DEVICES`` in its image. Correct that Pod, or add its namespace to ``npu_cluster_guard_exempt_namespaces``.
security_fixes:
  - npu_cluster - a Pod could pass the guard's webhook by carrying the webhook's own label. It could also pass the guard through an ephemeral
    container, or under Volcano through an annotation that it wrote itself.
  - npu_cluster - the device plugin no longer gets ``nodes/proxy``, which allows commands in any Pod, where every NPU node's kubelet is 1.33 or
    later, or the plugin is older than 7.0.
  - The bastion's roles in docs/cluster.md no longer patch Pods, and write DaemonSets only in ``kube-system``. Apply them again to drop the
    wider rights. The nightly audit has smaller roles of its own.
minor_changes:
  - npu_cluster - from Kubernetes 1.30 the guard is a validating policy, and needs no webhook.
  - npu_verify - the new check ``cluster.guard`` says when the cluster is unguarded.
bugfixes:
  - npu_cluster - only the last part of an image's name decides whether a DaemonSet is a device plugin. With images under a path
    such as ``REGISTRY/ascend/``, ``site`` deleted our own KAE plugin, or took another vendor's plugin for Huawei's.
