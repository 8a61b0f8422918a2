---
minor_changes:
  - Add ``list`` on ConfigMaps in ``kube-system`` to the bastion's Roles, as docs/cluster.md shows. Without it, ``verify`` makes one more
    request for each node.
bugfixes:
  - With device plugin 26.0 or later, ``repair`` evicted jobs, reset and rebooted to free a healthy chip that the plugin had isolated.
    It now only lifts the isolation. With any plugin, it no longer reboots when a reset has cured an isolated chip.
  - "``verify``, ``find_pods`` and the plans of ``upgrade`` and ``maintain`` now see an isolated chip that a restarted plugin offers again,
    and ``repair`` frees it without waiting."
