---
breaking_changes:
  - npu_cluster - npu-exporter listens only where its NetworkPolicy is enforced. Elsewhere it stays closed, and ``cluster.exporter`` fails.
    If your network plugin enforces no policies, as with Flannel alone, and every Pod may read the exporter, set
    ``npu_cluster_exporter_allow_open`` to ``true`` before upgrading. The next ``site`` restarts the exporter's Pods.
  - maintain - a task file with ``meta`` ``end_host``, ``end_batch`` or ``end_play``, or with a ``notify`` that no role can answer, is refused
    before any node is cordoned. Each left the node cordoned. Use ``when`` in their place.
bugfixes:
  - npu_cluster - npu-exporter named no Pods where Docker runs its own containerd, and did not start on k3s with ``--docker``. It now gets
    the sockets that dockerd and the kubelet use. ``cluster.exporter`` no longer passes an exporter that cannot name Pods, such as one
    before 7.3.0 on containerd 2.
  - Suggested commands, rollouts, ``repair``, ``evidence`` and ``find_pods`` now reach a host whose name has a space, a comma or another
    character that Ansible reads as part of a pattern.
  - The advice for a node with an unfinished run now uses the host's present name in the inventory.
  - maintain - a node that was given up kept its rollout unfinished for ever, so later runs of a file of that name skipped nodes.
  - upgrade, maintain - the plan showed a node as ``idle`` when the limit would hold it back. It now shows it as ``deferred``, with the reason.
  - maintain - two jobs that differed only in a variable such as ``firmware_dir`` counted as one, so an unfinished rollout skipped nodes.
  - maintain - the first reading of the task file refused a ``delegate_to`` that uses a registered result, and ran lookups in loops, also with ``--check``.
  - maintain - a change to an included task file, or to its variables, now makes another job. An unfinished rollout of such a file starts again once.
  - maintain - the summary now quotes the message of a failed task, unless the task has ``no_log``.
  - maintain - on RPM nodes the driver is now registered with DKMS before the tasks, with the ``kernel-headers`` that the installer wants.
    A vNPU guest no longer gets a host's modules for its new kernel.
  - These steps trusted an exit status, and now read their result back - flashing firmware, uninstalling the driver, importing and pinning images,
    enabling and stopping units, mounting the driver, adding its account, and setting KAE's parameters and VFs.
  - upgrade, maintain - ``ascend_upgrade_abandon`` no longer cordons a node that another run has finished meanwhile, which could pass the limit.
