---
minor_changes:
  - Add ``list`` on ConfigMaps in ``kube-system`` to the bastion's Roles, as docs/cluster.md shows. Without it, ``verify`` makes one more
    request for each node.
  - The output of the vendor's log collector no longer counts against ``ascend_evidence_max_mb``, which could drop it. Its limit is
    ``ascend_evidence_vendor_max_mb`` (256). If you had raised the first for it beyond that, set the second.
bugfixes:
  - With device plugin 26.0 or later, ``repair`` evicted jobs, reset and rebooted to free a healthy chip that the plugin had isolated.
    It now only lifts the isolation. With any plugin, it no longer reboots when a reset has cured an isolated chip.
  - "``verify``, ``find_pods`` and the plans of ``upgrade`` and ``maintain`` now see an isolated chip that a restarted plugin offers again,
    and ``repair`` frees it without waiting."
  - A reset that the driver refused was reported as done. ``npu_reset`` and ``repair`` now count a reset only if sysfs or the vendor's log
    shows it, and try a refused reset five times. ``repair`` does not reboot after a reset that it could not confirm.
  - After the reset of a 910 in a virtual machine, all four chips that go down are waited for and get their network settings back.
  - "``find_pods``, ``evidence`` and the modules that read npu-smi no longer query the driver during a reset of ours, and ``repair`` does not
    while it waits for the device plugin's. Such a query made the reset fail."
  - Every playbook now waits for chips that are still booting, for up to ``npu_driver_chip_wait`` seconds. Soon after a boot, ``repair``
    rebooted the node and counted that against its cards, ``verify`` failed it, and ``site`` could reinstall its driver.
  - Abandoning the rollout of a node that has a bad chip now advises ``repair``, and not ``site`` or ``remove``.
  - "``repair`` forgot that a card must be replaced if the device plugin already withheld it. It also left a job running on that card without
    naming it. It now names the job, and evicts it with ``ascend_allow_eviction``."
