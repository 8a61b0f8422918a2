---
breaking_changes:
  - >-
    An eviction now needs ``ascend_allow_data_loss`` for a Pod that has no controller, an ``emptyDir`` on disk or an ephemeral
    volume. This holds for ``site``, ``upgrade``, ``maintain``, ``repair`` and ``find_pods``, and for a DaemonSet's Pod that must
    be paused. To go on as before, add
    ``-e ascend_allow_data_loss=true``.
  - >-
    ``site`` and ``remove`` fail before any change if there is no usable kubeconfig, or if it is another cluster's. Give them the
    kubeconfig. To work on the nodes alone, add ``--skip-tags cluster``. For hosts with no cluster, set ``ascend_kubernetes: false``.
  - >-
    A node whose use cannot be found out, as when npu-smi or the container engine does not answer, counts as busy. If you know
    that it is idle, add ``-e ascend_assume_idle=HOST``.
  - >-
    ``ascend_ignore_containers`` no longer lets a reset, an upgrade or a network change take a chip from a container that works
    on it or was given that chip in particular. Stop such a container first. A reboot still ignores it.
  - >-
    ``maintain`` keeps a node cordoned while a process that your tasks started still runs, or a reboot is scheduled. Start daemons
    as systemd services, or add ``-e ascend_assume_idle=HOST``. A task that stops the only API server must also start it again.
  - >-
    A chip gets an address only after the node that had it has given it up. To swap two nodes' addresses, move one to free
    addresses in between. To shift several nodes' addresses, run ``site`` until no change is deferred.
  - >-
    Containers of other engines, such as Podman, now also defer the reboot of a node that runs a kubelet. If a reboot may stop
    them, list their first programs in ``ascend_ignore_containers``.
  - >-
    A role in your own playbook changes no node that has joined a cluster, if the bastion has a kubeconfig and its API server
    fails. To go on without it, add ``--skip-tags cluster``.
  - >-
    A node that leaves the inventory stays in ``fleet.json``, ``metrics.prom`` and ``chips.csv``, so a partial or damaged inventory
    no longer silences its alerts. ``remove`` forgets a node. For one that is already gone, run ``verify -e ascend_forget_nodes=HOST``.
bugfixes:
  - >-
    A job outside any container is no longer taken for a monitor, so no playbook reboots its node or removes its driver. On a
    cluster's node it makes the node ``busy`` and not ``blocked``, so ``ascend_upgrade_wait`` waits for it.
  - >-
    These now count as using a chip: a process on one of its vNPUs, a Docker container that waits for its restart, a DaemonSet's
    Pod that computes without a request, and a Pod whose DRA claim is for an extended resource or a PodGroup.
  - Each step that disturbs chips asks again on the node just before it acts, so a container that has just started is spared.
  - A run that has lost its claim does nothing more to the node, and skips the remaining tasks of ``maintain``.
  - A node is not given back, also with ``ascend_upgrade_abandon``, while a task still runs on it or a reboot is scheduled.
  - An API error, or a claim that a later release wrote, no longer lets ``site`` change a node that another playbook holds.
  - >-
    ``site --limit`` no longer gives a chip an address that a host outside the run still has. The report folder has the new
    file ``addresses.json`` for this.
  - The plan of ``upgrade`` names a Docker container that would make the vendor's installer refuse, before the node is cordoned.
  - KAE's functions are not taken for free while the container engine does not answer.
  - On a Docker host, ``repair`` says which container to stop, and offers no command that cannot work.
