ancestor: null
releases:
  0.1.0:
    changes:
      release_summary: The first release.
    fragments:
    - first-release.yml
    modules:
    - description: Add a runtime handler to containerd, and change nothing else
      name: containerd_handler
      namespace: ''
    - description: Find the Pods that hold a node's device
      name: device_pods_info
      namespace: ''
    - description: List a node's KAE engines, their VFs and their QoS
      name: kae_info
      namespace: ''
    - description: Set the QoS of KAE functions, and read it back
      name: kae_qos
      namespace: ''
    - description: Read a node's Ascend chips and their processes
      name: npu_info
      namespace: ''
    - description: Limit the NPUs that a namespace may request
      name: npu_quota
      namespace: ''
    - description: Check a node's chips, driver, runtime and containerd handler
      name: npu_verify
      namespace: ''
    - description: Apply the RuntimeClass for Ascend Pods
      name: runtime_class
      namespace: ''
    objects:
      playbook:
      - description: Make a precompiled driver bundle
        name: bundle
        namespace: null
      - description: Save what the collection reads on a node, for a bug report
        name: collect
        namespace: null
      - description: Say why a Pod has no NPU
        name: explain
        namespace: null
      - description: Find the Pods on a device
        name: find_pods
        namespace: null
      - description: Take the collection's changes off a node
        name: remove
        namespace: null
      - description: Set up and verify the nodes and their cluster
        name: site
        namespace: null
      - description: Upgrade driver, firmware and runtime, a few nodes at a time
        name: upgrade
        namespace: null
      - description: Check the nodes and their cluster, and write the report
        name: verify
        namespace: null
    release_date: '2026-12-25'
  0.2.0:
    changes:
      breaking_changes:
      - A bastion that deploys the webhook needs access to ``networkpolicies``. Apply
        the role in docs/cluster.md again.
      - Kubernetes before 1.20, containerd before 1.6 and a bastion with Python before
        3.10 are refused.
      - The bastion needs the Python library ``kubernetes`` 37.0.3 or later. Run ``pip
        install --upgrade -r requirements.txt``.
      bugfixes:
      - A Node that ``ascend_node_name`` names is left alone if it is another machine.
      - A chip that a container has under another chip's name was taken for that other
        chip.
      - A credential that is renewed in mid-run is picked up, a failing credential
        plugin is named, and a kubeconfig's ``as`` is honoured.
      - A policy that the API server offers and does not enforce no longer replaces
        a working webhook.
      - A process that has only mapped a chip, or whose first thread has ended, was
        not seen to hold it.
      - After an eviction, ``find_pods`` could promise that the replacement would
        stay off a chip which the plugin still offered.
      - Every playbook warns of an unknown variable with one of our prefixes.
      - Eviction works on Kubernetes 1.20 and 1.21, and waits for an eviction webhook
        or a namespace that is being deleted.
      - On k3s with ``--docker``, Docker's own containerd was taken for the kubelet's.
      - Pods that get chips from HAMi, as dynamic vNPUs or through a DRA claim are
        found, and one with a claim makes its node busy.
      - Someone else's admission no longer makes ``verify`` fail.
      - The device plugins start where the kubelet has another ``--root-dir``.
      - The playbooks work whatever ``strategy`` ansible.cfg sets.
      - The probe no longer fails a node whose device plugin ``site`` has just replaced.
      - The report's ``firmware`` is the version that the cards run. It was empty
        unless the firmware's package had been installed.
      - '``explain`` no longer takes HAMi''s keys for misspellings, a crashed plugin
        for a wrong key, withheld chips for a busy fleet, or another vendor''s hook
        for ascend-docker-runtime.'
      - bundle - a later playbook of the same run sees the new bundle.
      - containerd_handler - a config with a long array is edited in linear time,
        and its limit of 1,000 lines is gone.
      - containerd_handler - on k3s and RKE2 the restart is refused while a Pod holds
        a device, and servers restart singly.
      - k3s with another ``--data-dir`` is recognised, and one that is too old for
        its base template is refused before any change.
      - kae - a module that does not take its engines is put back, and ``kae.boot``
        does not fail for a newer collection.
      - npu_cluster - when admission moves between the webhook and a policy, the old
        way stays until the new one is seen to work.
      - npu_driver - ``/root/ascend_check`` is neither refused nor deleted.
      - npu_driver - ``site`` mends a precompiled driver whose record is lost, and
        no longer takes it for an operator's.
      - npu_driver - ``tar`` and the kernel's own compiler are installed, and the
        folder of RPMs never downgrades the OS.
      - npu_driver - a staged driver has the files, modules, labels and library folders
        of an installed one.
      - npu_driver - an ``/etc/hccn.conf`` with settings but no address is kept through
        an install, too.
      - npu_driver - more PCI ids, chips on UnifiedBus, and more package names are
        known.
      - npu_driver - staging, reboots and upgrades wait for every chip, and ``site``
        does not reboot into a kernel with no driver.
      - npu_runtime - packages with hard links to themselves, as the vendor packs
        them, are unpacked.
      - npu_runtime - the handler gets containerd 2's cgroup driver where the kubelet
        does, and a runtime too old for the 950 is refused.
      - npu_verify - the probe passes on A3 and 310. IPv6 addresses, GRUB's drop-ins
        and several fault codes are read.
      - npu_verify - the report has KAE's checks from an earlier role, and the state
        that an error left.
      - npu_verify - with ``serial``, a failing cluster check stops the first batch.
      - remove - it claims the Node as ``upgrade`` does, so neither takes a node from
        under the other.
      - site - a reboot claims the Node as ``upgrade`` does, and is deferred while
        a process outside any Pod holds a chip.
      - site - copies on nodes are synced and checksummed, and systemd is never reloaded.
      - site - it changes nothing on a node whose Node is claimed, or whose ``ascend_node_name``
        is another machine's.
      - site - it warns of cluster variables that differ between hosts, and deletes
        nothing because of ``--limit``.
      - site, verify, upgrade - two hosts that are one machine are named before any
        change.
      - upgrade - a node is blocked beforehand if a taint would keep a paused Pod
        from coming back.
      - upgrade - a precompiled node on a kernel with no bundle can be moved to ``os_managed``,
        which the advice now names.
      - upgrade - a resumed run that wants other versions than the interrupted one
        says so.
      - upgrade - for a Node that has joined again without our labels, it names a
        command that restores them.
      - upgrade - it finishes a node whose Node was deleted and has joined again.
      - upgrade - pausing a DaemonSet works under Kyverno and Pod Security, holds
        during its rollout, and is tried by ``--check``.
      - upgrade, site - a DaemonSet's Pod that requests a chip is work, and is stopped
        only where eviction is allowed.
      - upgrade, site - a cordon that someone set after lifting ours stays.
      - verify - a remembered probe stands only while the runtime's files, the handler's
        settings and the device plugin are unchanged. One that 0.1.0 remembered is
        made again when a chip is free.
      - verify - it fails without a kubeconfig also after ``site`` in the same run.
      minor_changes:
      - A Docker container that is no Pod's makes its node busy if it was given a
        chip, unless ``ascend_ignore_containers`` lists it.
      - A command that a message suggests has the user's inventory and kubeconfig.
      - AWX's ``K8S_AUTH_*`` variables are used where no kubeconfig is named.
      - Alert rules for Prometheus are in ``examples/prometheus-rules.yml``.
      - Docker is a second engine, with the module ``docker_runtime``. Under Kubernetes
        it needs ``npu_runtime_default``.
      - Each chip in the report has its card's ``serial``.
      - Each playbook ends with a plain summary, with nodes as ranges, and writes
        it as ``summary.txt``. An error stands there once; ``-v`` also tells it at
        its task.
      - Long waits say what they wait for, and how long is left.
      - Nodes on CRI-O or iSulad, and those with ``npu_runtime_engine=none``, get
        the driver, firmware, network and checks.
      - The probe meets ``restricted`` Pod Security and CPU quotas, and ``ascend_image_pull_secrets``
        serves all our Pods.
      - The report folder's ``history/`` keeps each playbook's last 100 results (``ascend_history_runs``).
      - Whatever cordons a node posts Events on it, if the bastion may create ``events``.
      - With ``ascend_device=unhealthy`` and no node, ``find_pods`` lists the whole
        fleet's bad chips.
      - With ``ascend_kubernetes=false``, the playbooks work on hosts that belong
        to no cluster.
      - '``npu_cluster_exporter_image`` deploys Huawei''s npu-exporter.'
      - '``report.html`` has a map of all chips, folds sound nodes away, and finds
        a node by name, serial number or job.'
      - '``site`` and ``verify`` write ``metrics.prom`` and ``chips.csv`` for the
        whole fleet, and say what is new since the last run.'
      - '``verify``, ``find_pods``, ``explain`` and ``upgrade`` name the chips that
        the device plugin withholds or has isolated. For that, give the bastion the
        new Role in docs/cluster.md, and ``list`` on ``resourceclaims`` if the cluster
        uses DRA.'
      - bundle - an extracted package is taken as ``ascend_bundle_tree``, and bundles
        carry the driver's severity table.
      - maintain - it needs one more ConfigMap in the bastion's Role; see docs/cluster.md.
      - npu_cluster, kae - ``ascend_tolerations`` adds tolerations to the device plugins.
      - npu_driver - ``npu_driver_chip_wait`` limits the wait for chips, and ``npu_driver_vnpu_guest``
        installs a guest's modules.
      - npu_quota - ``prunable`` marks keys as the inventory's.
      - npu_verify - the checks ``driver.files``, ``driver.modules`` and ``driver.notices``
        are new, and ``npu_verify_network`` turns ``chips.network`` off.
      - remove - it takes off the device plugin's selector labels and folders that
        ``site`` recorded making.
      - site - it runs the role ``npu_network`` where that role's variables are set.
      - site - on nodes that 0.1.0 set up, the report names what waits for the next
        boot.
      - site - the tags ``driver``, ``runtime``, ``cluster``, ``kae`` and ``verify``
        run one part, and a converged node takes one round trip.
      - upgrade - ``ascend_upgrade_abandon`` gives up an unfinished upgrade.
      - verify - it compares the ports that have an address across the fleet. Give
        nodes that differ on purpose an ``npu_network_pool`` each.
      release_summary: "This release carries a fleet past its first day: kernel updates
        (``maintain``), failed chips (``repair``, ``evidence``), the chips'\nnetwork
        (``npu_network``, ``fabric``, ``rank_table``), metrics and alerts, and hosts
        with Docker. Playbooks written for 0.1.0 run\nunchanged, and its bundles,
        reports and records on nodes and Nodes are still read.\n\nThe steps from 0.1.0:\n\n1.
        On the bastion, which needs Python 3.10 or later, run ``pip install --upgrade
        -r requirements.txt`` and\n   ``ansible-galaxy collection install --force
        .`` in this release's folder. In an air gap, install the new kit.\n2. If the
        bastion has the ClusterRole of docs/cluster.md, apply it again, and add the
        new Role there.\n3. Run ``site --check``, and then ``site``. Both are safe
        under jobs. A device plugin from 26.0, or under Volcano, restarts once.\n4.
        For a ``precompiled`` fleet, run ``bundle`` again. Old bundles still boot,
        with a warning.\n5. Run ``verify``. It has new checks, so it may name faults
        that 0.1.0 passed.\n"
    fragments:
    - audit.yml
    - claims.yml
    - docker.yml
    - first-real-node.yml
    - network.yml
    - platforms.yml
    - release.yml
    - repair.yml
    modules:
    - description: Register a runtime with Docker, and change nothing else
      name: docker_runtime
      namespace: ''
    - description: Give a node's Ascend chips and versions as facts
      name: npu_facts
      namespace: ''
    - description: Set the RoCE ports of a node's chips
      name: npu_network
      namespace: ''
    - description: Reset a chip, if all that go down with it are idle
      name: npu_reset
      namespace: ''
    objects:
      playbook:
      - description: Write an archive about one node for the vendor's support
        name: evidence
        namespace: null
      - description: Test the chips' network, and name the port, node or switch at
          fault
        name: fabric
        namespace: null
      - description: Roll your own tasks, or a reboot into a new kernel, over the
          fleet
        name: maintain
        namespace: null
      - description: Write the rank table for HCCL or MindIE
        name: rank_table
        namespace: null
      - description: Repair a failed chip
        name: repair
        namespace: null
      role:
      - description: Set the chips' RoCE ports
        name: npu_network
        namespace: null
    release_date: '2026-12-29'
  0.3.0:
    changes:
      breaking_changes:
      - A chip gets an address only after the node that had it has given it up. To
        swap two nodes' addresses, move one to free addresses in between. To shift
        several nodes' addresses, run ``site`` until no change is deferred.
      - A kubeconfig that has an OIDC refresh token is refused if it cannot be written.
        Make the file and its folder writable, or use a service account's token or
        a credential plugin.
      - A node that leaves the inventory stays in ``fleet.json``, ``metrics.prom``
        and ``chips.csv``, so a partial or damaged inventory no longer silences its
        alerts. ``remove`` forgets a node. For one that is already gone, run ``verify
        -e ascend_forget_nodes=HOST``.
      - A node whose use is unknown, as when npu-smi or the container engine does
        not answer, counts as busy. If you know that it is idle, add ``-e ascend_assume_idle=HOST``.
      - A playbook or role that changes things refuses a variable whose name is one
        or two edits away from one of ours, such as ``ascend_devce``. It only warned
        before, and then did more than was asked. Run ``verify``, which warns of each
        such name. Correct it, or list it in the new ``ascend_own_variables`` if it
        is your own, as ``gpu_driver_version`` may be.
      - A role in your own playbook changes no node that has joined a cluster, if
        the bastion has a kubeconfig and its API server fails. To go on without it,
        add ``--skip-tags cluster``.
      - A run stops if the kubeconfig's current context changes meanwhile. It used
        to go on in the other cluster. If your playbook switches contexts on purpose,
        set ``ascend_context``, or a module's ``context``, for each play.
      - An eviction now needs ``ascend_allow_data_loss`` for a Pod that has no controller,
        an ``emptyDir`` on disk or an ephemeral volume. This holds for ``site``, ``upgrade``,
        ``maintain``, ``repair`` and ``find_pods``, and for a DaemonSet's Pod that
        must be paused. To go on as before, add ``-e ascend_allow_data_loss=true``.
      - Builds, flashes and reboots of many nodes overlap, however few forks Ansible
        has. A batch is now as large as ``ascend_upgrade_max_unavailable`` or ``npu_driver_reboot_batch``
        says, also where that is more than the forks. Lower them if you have relied
        on the forks as a limit.
      - Containers of other engines, such as Podman, now also defer the reboot of
        a node that runs a kubelet. If a reboot may stop them, list their first programs
        in ``ascend_ignore_containers``.
      - New files and folders in ``ascend_report_dir`` follow your umask, and are
        no longer readable by everyone regardless. ``metrics.prom`` stays 0644. If
        your umask is strict and another account reads the reports, give it access
        to the folder or run with ``umask 022``. Files that exist keep their modes,
        so use ``chmod`` once to close them.
      - Under AWX, ``evidence`` fails and ``repair`` resets nothing unless ``ascend_report_dir``
        is on a volume, because AWX discarded the archive with the job. Mount a persistent
        volume in the job's container, and set ``ascend_report_dir`` to a folder on
        it.
      - With several files in ``KUBECONFIG``, the first file that sets a current context
        decides, as it does for kubectl. The last one did, so a playbook could work
        on another cluster than kubectl. If you relied on that, set ``ascend_context``.
        An empty file in the list is skipped.
      - '``ascend_ignore_containers`` no longer lets a reset, an upgrade or a network
        change take a chip from a container that works on it or was given that chip
        in particular. Stop such a container first. A reboot still ignores it.'
      - '``maintain`` keeps a node cordoned while a process that your tasks started
        still runs, or a reboot is scheduled. Start daemons as systemd services, or
        add ``-e ascend_assume_idle=HOST``. A task that stops the only API server
        must also start it again.'
      - '``repair`` quarantines a node that would give work to a card that must be
        replaced. It used to keep its claim, which stopped every rollout. Such a Node
        now has the label ``npuops.ascend/closed=quarantined`` in place of ``npuops.ascend/upgrade=failed``,
        so change any query for that label. After the swap, ``repair`` opens the node
        only if it has the inventory''s versions, and otherwise names the ``upgrade``
        command to run first.'
      - '``site`` and ``remove`` fail before any change if there is no usable kubeconfig,
        or if it is another cluster''s. Give them the kubeconfig. To work on the nodes
        alone, add ``--skip-tags cluster``. For hosts with no cluster, set ``ascend_kubernetes:
        false``.'
      - '``site`` cordons a node that it sets up for the first time, just before the
        node would offer chips, and opens it when it has passed its checks. A node
        that fails stays closed until ``site`` passes. If you run ``site`` without
        the tag ``verify``, follow it with a run that has that tag. Nodes that are
        set up already are never closed.'
      - '``verify`` and ``site`` fail a node that has a chip with 64 or more isolated
        pages (``chips.ecc``), or whose HCCS health is NOK (``chips.hccs``). Rollouts
        then skip that node as they do for any failed check. Run ``verify`` before
        your next rollout, and quarantine such nodes.'
      - fabric - no longer prints its warnings as Python dictionaries. In ``ascend_fabric_result``
        they are now under ``port_warnings``; ``fabric.json`` is unchanged.
      - maintain - a task file with ``meta`` ``end_host``, ``end_batch`` or ``end_play``,
        or with a ``notify`` that no role can answer, is refused before any node is
        cordoned. Each left the node cordoned. Use ``when`` in their place.
      - npu_cluster - ``npu_cluster_guard`` no longer defaults to ``false``. If it
        is not set, the guard is on wherever the cluster supports it. It now also
        refuses our RuntimeClass to a Pod that requests no chip, and the variable
        ``MOUNT_BY_RUNTIME_FOR_DP``. ``site`` leaves it off while a running workload
        would be refused at its next restart, and names that workload. Before upgrading,
        run ``site --check``, and add the namespaces of such workloads, and of CronJobs
        like them, to ``npu_cluster_guard_exempt_namespaces``. To stay unguarded,
        set ``npu_cluster_guard`` to ``false``.
      - npu_cluster - npu-exporter listens only where its NetworkPolicy is enforced.
        Elsewhere it stays closed, and ``cluster.exporter`` fails. If your network
        plugin enforces no policies, as with Flannel alone, and every Pod may read
        the exporter, set ``npu_cluster_exporter_allow_open`` to ``true`` before upgrading.
        The next ``site`` restarts the exporter's Pods.
      - npu_cluster - npu-exporter was open to every Pod, and now has a NetworkPolicy.
        Before upgrading, add the namespace or address of your Prometheus to ``npu_cluster_exporter_scrapers``,
        unless it runs in ``monitoring`` or ``kube-system``. Also let the bastion
        get, create and patch the NetworkPolicy ``kube-system/npuops-ascend-exporter``,
        as the roles in docs/cluster.md do. Until then ``site`` leaves the exporter
        as it is, and fails with that advice.
      - npu_cluster - the bastion's role of release 0.1.0 is no longer enough. It
        has no right to the webhook's NetworkPolicy, and that refusal was ignored.
        If you still use that role, apply the roles in docs/cluster.md.
      - npu_cluster, kae - a run on part of the fleet (``--limit``, or a play for
        some of the hosts) no longer changes or deletes the device plugins, the exporter,
        the RuntimeClass, admission or quotas, which the other nodes share. It labels
        its own Nodes and creates what they lack. To apply such a change, run ``site``
        without ``--limit``; with ``--tags cluster`` it touches no node.
      - npu_verify - the new check ``firmware.compatibility`` fails a node where npu-smi
        says ``Compatibility NOK``, and ``upgrade`` rolls back a driver that does
        not suit the firmware. Before upgrading, run ``verify``, and bring such nodes
        to a matching pair with ``upgrade``.
      - npu_verify - while the guard is on, the new check ``node.allocation`` fails
        a node where a Pod has chips that it was not allocated, as through ``ASCEND_VISIBLE_DEVICES``
        in its image. Correct that Pod, or add its namespace to ``npu_cluster_guard_exempt_namespaces``.
      - rank_table - refuses a failed chip, a port that cannot connect, and one that
        ``fabric`` has blamed for lost pings. Fix it and run ``fabric`` again, or
        leave the node out with ``--limit``.
      - site, verify - under Huawei's Volcano, fail if its settings and the device
        plugin's disagree (``cluster.volcano``), or if ClusterD or NodeD withholds
        a chip or a node (``node.scheduler``). Grant the bastion the two roles in
        ``docs/volcano.md``; without them these checks only warn that they cannot
        tell.
      - site, verify, fabric - fail a chip with no certificate among chips that use
        TLS, and one whose certificate has expired (``network.certificate``). Renew
        the certificate, or set ``npu_network_tls=false`` for the whole pool and run
        ``site``.
      - verify - ``node.resources`` fails if a Node offers other slices than the node
        has, or fewer of them. After a split by hand, restart the device plugin's
        Pod on that node.
      bugfixes:
      - A Docker container that keeps crashing on a chip was not counted as work if
        its process ended just while the node was inspected.
      - A ``fleet.json`` with a value of the wrong type is reported as damaged, and
        no longer raises a Python error.
      - A bastion that was suspended during a drain could wake up after another run
        had finished the node, and leave a placeholder Pod that kept a new device
        plugin's Pod off that node. It now deletes that Pod.
      - A chip that npu-smi shows as ``UNKNOWN`` now raises ``AscendChipUnhealthy``,
        and the alert goes on while the node cannot be asked. A chip at ``Warning``
        raises the new ``AscendChipWarning`` instead of a critical alert. Copy ``examples/prometheus-rules.yml``
        again.
      - A full or read-only report folder no longer blocks ``repair``. The evidence
        goes to a temporary folder, which the summary names.
      - A job outside any container is no longer taken for a monitor, so no playbook
        reboots its node or removes its driver. On a cluster's node it makes the node
        ``busy`` and not ``blocked``, so ``ascend_upgrade_wait`` waits for it.
      - 'A login with ``auth-provider: oidc`` is saved in the kubeconfig when it is
        renewed. Before, the refresh token was spent and the new one lost, which stopped
        the run and locked kubectl out.'
      - A node does not return to service, also with ``ascend_upgrade_abandon``, while
        a task still runs on it or a reboot is scheduled.
      - A node whose firmware flash was killed just as it ended now asks for its reboot.
        Before, ``site`` found nothing to do, and the chips kept running the old firmware.
      - A reset that the driver refused was reported as done. ``npu_reset`` and ``repair``
        now count a reset only if sysfs or the vendor's log shows it, and try a refused
        reset five times. ``repair`` does not reboot after a reset that it could not
        confirm.
      - A run no longer ends the alerts of checks that it has not made. The cluster's
        checks outlast a run on KAE hosts alone, a host's KAE checks outlast the ``npu_verify``
        role, and ``ascend_node_reboot_ready`` outlasts a ``site`` that is refused.
      - A run that has lost its claim does nothing more to the node, and skips the
        remaining tasks of ``maintain``.
      - A run with ``--limit`` no longer replaces ``report.html`` with its own nodes.
        The page always shows the fleet.
      - A run with an inventory that lacks some nodes no longer counts as a run on
        the whole fleet. It could clear a stored finding of ``network.pool``, ``network.addresses``
        or ``cluster.exporter`` without seeing the nodes that caused it.
      - A suggested ``kubectl`` command reaches the same cluster as the run also when
        that was chosen by ``K8S_AUTH_KUBECONFIG``, ``K8S_AUTH_CONTEXT``, a play's
        ``environment``, or a list of files in ``ascend_kubeconfig``.
      - Abandoning the rollout of a node that has a bad chip now advises ``repair``,
        and not ``site`` or ``remove``.
      - After a reset or a boot, a 910 on a PCIe card that had another chip's gateway
        counted as recovered. Only the chips of a 910 server share a gateway.
      - After the reset of a 910 in a virtual machine, all four chips that go down
        are waited for and get their network settings back.
      - An API error, or a claim that a later release wrote, no longer lets ``site``
        change a node that another playbook holds.
      - An API server that restarts behind an HTTP proxy or load balancer (502, 503
        or 504) gets 60 seconds, as one that does not answer at all. That now also
        holds when the restart falls between two tasks.
      - Each playbook keeps its summary in ``summary-PLAYBOOK.txt``, so the next playbook
        no longer replaces the audit's. ``summary.txt`` is still the latest.
      - Each step that disturbs chips asks again on the node just before it acts,
        so a container that has just started is not disturbed.
      - Every playbook now waits for chips that are still booting, for up to ``npu_driver_chip_wait``
        seconds. Soon after a boot, ``repair`` rebooted the node and counted that
        against its cards, ``verify`` failed it, and ``site`` could reinstall its
        driver.
      - If the report folder cannot be written, the summary is still printed, and
        names the path under ``NOT SAVED``. A write that fails on a node names its
        file too.
      - In ``report.html``, a search for ``worker-99`` no longer finds ``worker-990``,
        and the counts and the address follow the search. An address with a lone ``%``
        no longer causes an error, and printing no longer splits a node's row.
      - KAE's functions are not taken for free while the container engine does not
        answer.
      - On a Docker host, ``repair`` says which container to stop, and offers no command
        that cannot work.
      - Several users and cron can share one report folder, also at the same time
        and with sudo. Runs no longer fail with "Operation not permitted", and no
        longer undo each other's ``addresses.json`` or ``maintain-progress.json``.
      - Suggested commands, rollouts, ``repair``, ``evidence`` and ``find_pods`` now
        reach a host whose name has a space, a comma or another character that Ansible
        reads as part of a pattern.
      - The advice for a node with an unfinished run now uses the host's present name
        in the inventory.
      - The manual's cron file for the nightly audit now works with cron's environment,
        also runs ``fabric``, and shares its report folder with runs by hand. If you
        copied the old line, replace it, and set ``ascend_report_dir`` in ``group_vars/all.yml``.
      - The plan of ``upgrade`` names a Docker container that would make the vendor's
        installer refuse, before the node is cordoned.
      - The summaries of ``remove``, ``collect`` and ``bundle`` say why a host cannot
        be reached.
      - The warning about an unknown variable suggests one of ours only if the names
        are alike, and says how to keep a variable of your own.
      - 'These now count as using a chip: a process on one of its vNPUs, a Docker
        container that waits for its restart, a DaemonSet''s Pod that computes without
        a request, and a Pod whose DRA claim is for an extended resource or a PodGroup.'
      - These steps trusted an exit status, and now check their result - flashing
        firmware, uninstalling the driver, importing and pinning images, enabling
        and stopping units, mounting the driver, adding its account, and setting KAE's
        parameters and VFs.
      - When hosts are stopped by different errors, the summary shows each error,
        and not only the last one.
      - With Python 3.13 on the bastion and certificates inside the kubeconfig, ``maintain``
        could not keep its claim alive between tasks.
      - With a stdout callback other than ``default`` or ``npuops.ascend.summary``,
        the collection prints nothing itself, so the output of a JSON callback can
        be parsed. The summary is the ``msg`` of the last task.
      - With device plugin 26.0 or later, ``repair`` evicted jobs, reset and rebooted
        to free a healthy chip that the plugin had isolated. It now only lifts the
        isolation. With any plugin, it no longer reboots when a reset has cured an
        isolated chip.
      - '``fabric --limit`` no longer clears the suspects of other nodes. ``fleet.json``
        keeps the fleet''s verdict, and ``fabric`` updates the metrics and the page
        itself. The new metric ``ascend_fabric_unproved`` names the nodes that could
        not be tested.'
      - '``find_pods``, ``evidence`` and the modules that read npu-smi no longer query
        the driver during a reset of ours, and ``repair`` does not while it waits
        for the device plugin''s. Such a query made the reset fail.'
      - '``repair`` forgot that a card must be replaced if the device plugin already
        withheld it. It also left a job running on that card without naming it. It
        now names the job, and evicts it with ``ascend_allow_eviction``.'
      - '``site --check`` shows the reboot of a node that already waits for one, also
        when its driver is to be repaired.'
      - '``site --limit`` no longer gives a chip an address that a host outside the
        run still has. The report folder has the new file ``addresses.json`` for this.'
      - '``site`` no longer flashes a live node when ``npu_driver_firmware_version``
        changes. It did so if the node''s first install had needed a reboot and its
        cards already had the firmware that was wanted then.'
      - '``verify``, ``find_pods`` and the plans of ``upgrade`` and ``maintain`` now
        see an isolated chip that a restarted plugin offers again, and ``repair``
        frees it without waiting.'
      - check mode, verify, fabric and collect leave ``/etc/hccn.conf`` as it was,
        although the vendor's TLS query writes to it. Lines that the tool writes by
        itself no longer keep the addresses from being put back after an install.
      - docker_runtime - an insecure registry that Docker spells in another way, such
        as ``127.0.0.1/8``, is no longer taken for a pending change.
      - docker_runtime, npu_verify - a ``daemon.json`` that has a key twice is read
        as Docker reads it, and no longer fails ``verify``.
      - explain - a Pod that a device plugin for Volcano rejects is told which scheduler
        it needs, and is no longer told to try again.
      - explain - a Pod that crashes is also told that it runs outside ascend-docker-runtime.
      - explain - a Pod that is stuck in Terminating is named, and no longer taken
        for work that will end.
      - explain - a Volcano job is judged as a whole, and a chip that Volcano avoids
        because its network is unhealthy is named.
      - explain - a Volcano job that its queue holds back is found, also before it
        has Pods. For this, let the bastion list ``podgroups`` and ``queues``, as
        the role in docs/cluster.md does.
      - explain - a cordoned or tainted node that has a withheld chip is named, with
        that chip.
      - explain - an image that the node cannot get is named as the cause. A container's
        own state comes before the latest event, which may be harmless.
      - fabric - the bandwidth test runs over IPv6. An HCCS ping waits while the device
        is occupied, and one that cannot be sent gives the tool's reason.
      - kae - the device plugin's image is imported into the engine that the kubelet
        uses. With ``npu_runtime_engine=none`` it was always sent to containerd, which
        failed on a node that runs Docker.
      - maintain - a change to an included task file, or to its variables, now makes
        another job. An unfinished rollout of such a file starts again once.
      - maintain - a node that was abandoned kept its rollout unfinished for ever,
        so later runs of a file of that name skipped nodes.
      - maintain - does not take a node out of service for, or report, a change of
        addresses that another host still has.
      - maintain - on RPM nodes the driver is now registered with DKMS before the
        tasks, with the ``kernel-headers`` that the installer wants. A vNPU guest
        no longer gets a host's modules for its new kernel.
      - maintain - the first reading of the task file refused a ``delegate_to`` that
        uses a registered result, and ran lookups in loops, also with ``--check``.
      - maintain - the summary now quotes the message of a failed task, unless the
        task has ``no_log``.
      - maintain - two jobs that differed only in a variable such as ``firmware_dir``
        counted as one, so an unfinished rollout skipped nodes.
      - npu_cluster - npu-exporter named no Pods where Docker runs its own containerd,
        and did not start on k3s with ``--docker``. It now gets the sockets that dockerd
        and the kubelet use. ``cluster.exporter`` no longer passes an exporter that
        cannot name Pods, such as one before 7.3.0 on containerd 2.
      - npu_cluster - only the last part of an image's name decides whether a DaemonSet
        is a device plugin. With images under a path such as ``REGISTRY/ascend/``,
        ``site`` deleted our own KAE plugin, or took another vendor's plugin for Huawei's.
      - npu_driver - a failed build quotes the line that gives its cause. The advice
        fits a limit on processes, a lack of memory or disk, a missing program or
        headers, and a compiler that is too old. Only an error in the driver's source
        is blamed on the kernel's version.
      - npu_network - PFC on too many priorities, a subnet that the driver reserves,
        and IPv6 on an Atlas 9000 A3 are refused before any change. An Atlas 300I
        A2 is known to have no port, and the 950's network is called not supported.
      - npu_network - ``pfc`` takes booleans. Loopback, multicast, network and broadcast
        addresses are refused.
      - npu_network - a 910 server gets one gateway for each group of four chips,
        which is all that it can keep, so ``site`` converges there.
      - npu_network - a chip with no certificate counts as having TLS off, so ``npu_network_tls=false``
        works on it.
      - npu_reset, repair - a good reset of chips that have addresses is no longer
        reported as failed. The chips' settings are read back after their recovery.
      - npu_verify - the new check ``driver.paths`` names a file of the driver that
        a container's mount has turned into a folder.
      - repair - a fault that appears during a run has its evidence saved before the
        reset or reboot, like one that was there at the start.
      - site, verify - of a key that ``/etc/hccn.conf`` has twice, the first line
        counts, as for the vendor's tool. ``verify`` names the repeat, and ``site``
        takes it out.
      - upgrade - after a rollback, the summary advises fixing the cause, and no longer
        running the same command again.
      - upgrade, maintain - ``ascend_upgrade_abandon`` no longer cordons a node that
        another run has finished meanwhile, which could pass the limit.
      - upgrade, maintain - the limit names the playbook that has claimed a node,
        where it said "in mid-upgrade" for all.
      - upgrade, maintain - the plan showed a node as ``idle`` when the limit would
        hold it back. It now shows it as ``deferred``, with the reason.
      - upgrade, maintain - when ``ascend_upgrade_wait`` has run out, the result says
        so, and no longer advises setting it.
      - upgrade, maintain, remove - messages call a host with no cluster ``claimed``,
        not ``cordoned``. The stored phase is unchanged.
      - variables - a JSON list given as ``-e name=[...]`` is read as a list, and
        other text in brackets is refused.
      - verify - the advice to run ``hccn_tool`` gives its full path where the driver
        is precompiled.
      - verify, fabric - name a missing optical module, and a gateway or netdetect
        address that does not answer. A query that a chip does not answer is no longer
        taken for a missing setting.
      - verify, fabric, rank_table - an A3 is in a super pod if its server index says
        so. Lone servers with the pod id 0 no longer fail, and a pod whose id is not
        set gets a warning.
      minor_changes:
      - A failed task returns its cause in ``msg``, with ``code``, ``detail`` and
        ``fix``. It no longer refers to the summary.
      - A rollout's plan groups busy nodes by job. ``ascend_upgrade_reserve`` closes
        all of a job's nodes together and ends, so that a later run finds them idle.
        ``ascend_upgrade_wait`` closes them together too.
      - Add ``list`` on ConfigMaps in ``kube-system`` to the bastion's Roles, as docs/cluster.md
        shows. Without it, ``verify`` makes one more request for each node.
      - After a card is swapped, ``repair`` gives the new and the old serial number,
        also as ``new_cards`` in ``repair.json``.
      - All output names a chip by its physical id, as "chip 5" or "chips 0-3, 6".
        Where a card may have to be pulled, it adds the serial number and the PCI
        address. The keys and values in JSON that identify a chip are unchanged. ``ascend_device``
        also accepts ``chip 5`` and ``NPU 2:1``.
      - Each Node has the label ``npuops.ascend/driver-version``, so that a job can
        stay on one version during a rollout.
      - For a bad chip, the checks ``chips.health`` and ``node.resources`` both suggest
        ``repair``.
      - In ``report.html``, each node has its own link, its age, its checks with their
        causes and fixes, and a table of which card has which chips. Commands have
        a Copy button. See ``docs/report.md``.
      - Rollouts skip a quarantined node, and it does not count against their limit.
        ``ascend_upgrade_quarantined`` brings it up to date.
      - The admission webhook tolerates a cordon, so the next ``site`` on the whole
        fleet replaces its two Pods.
      - The alerts ``AscendChipUnhealthy`` and ``AscendChipWarning`` name the chip
        by its physical id, with its card's serial number. Copy ``examples/prometheus-rules.yml``
        again to get this.
      - The example ``ansible.cfg`` makes a run fail if its inventory cannot be read.
        Copy its section ``[inventory]`` to your own file.
      - The example alert rules now also watch npu-exporter's series, and checks that
        have warned for a week. There is an example Grafana dashboard. See docs/alerts.md.
      - The file ``requirements.txt`` now keeps the Python library ``kubernetes``
        below 38, which has not been tested.
      - The names of internal modules now start with ``_``. The public modules keep
        their names.
      - The new stdout callback ``npuops.ascend.summary`` prints one line for each
        step, and the summary. The example ``ansible.cfg`` uses it.
      - The output of the vendor's log collector no longer counts against ``ascend_evidence_max_mb``,
        which could drop it. Its limit is ``ascend_evidence_vendor_max_mb`` (256).
        If you had raised the first for it beyond that, set the second.
      - The plan of ``repair`` says how many Pods of each owner it evicts.
      - The plan of an upgrade blocks a node that would get a driver and a firmware
        of which neither lists the other.
      - The report folder has ``events.json``, a lasting log for each node and card.
        The first run makes it from the files that the folder already has.
      - The search of ``report.html`` stays at the top of the page, and also finds
        fault codes, chip states and check ids. The map shows the nodes' names in
        name order, and works with the arrow keys and on a phone.
      - While an upgrade is under way, ``verify`` only warns of the old versions of
        a node that waits for its turn.
      - With ``ascend_accept_required``, a new node, and one whose card is replaced,
        stays closed until ``accept`` passes.
      - With ``ascend_maintain_upgrade``, ``maintain`` also moves each node to the
        inventory's versions. A kernel, a driver and a firmware then take one drain
        and one reboot.
      - Your own acceptance tests need the right to get ``pods/log`` in the probe's
        namespace. docs/cluster.md has the role.
      - '``ascend_before_tasks`` and ``ascend_after_tasks`` name files of tasks that
        ``upgrade``, ``maintain`` and ``repair`` run for each node inside its claim,
        for example to stop an inference server and to start it again.'
      - '``repair`` opens a case for each card that must be replaced. The report,
        the metrics and ``explain`` list closed nodes and open cases.'
      - '``site --check`` ends with a plan for a change ticket. It lists each change
        once, with its nodes and versions, says whether containerd, Docker or the
        device plugin restarts and which nodes reboot, and names what is deferred,
        refused or not known.'
      - '``upgrade`` flashes the cards'' MCU firmware to ``npu_driver_mcu_version``,
        and the check ``mcu.version`` compares it.'
      - '``verify`` and ``explain`` warn of a running container whose CANN is not
        known to work with the node''s driver, and the plan of an upgrade names the
        jobs for which that would be so. ``npu_verify_cann_drivers`` extends the table.'
      - '``verify`` warns of lost HCCS lanes, of a narrow or slow PCIe link, of a
        hot chip, and of 16 or more isolated pages.'
      - find_pods, explain, repair - name what ClusterD and NodeD withhold, and say
        how each is lifted. ``explain`` quotes a PodGroup's own reason.
      - maintain - the plan of a resumed run says when the task file has changed,
        so that its tasks run again.
      - npu_cluster - from Kubernetes 1.30 the guard is a validating policy, and needs
        no webhook.
      - npu_cluster - one task applies the parts that differ, with one item for each.
        A run that changes nothing has six fewer tasks.
      - npu_facts - each chip has its card's ``serial``, and a ``physical_id`` also
        where npu-smi prints none, as on a 910B.
      - npu_runtime - one task, "Register the handler in the container engine", replaces
        the two for containerd and Docker. ``npu_runtime_restart_batch`` now also
        limits how many hosts reload Docker at once.
      - npu_verify - the new check ``cluster.guard`` says when the cluster is unguarded.
      - npu_verify - the role sets ``npu_verify_result`` for each host, with its status,
        checks, chips and versions.
      - site - ``npu_sharing_hami`` marks a node as HAMi's, and keeps our device plugin
        off it.
      - upgrade, maintain, repair, accept, npu_reset - keep the vNPUs and the device-share
        switch, also those set by hand. A split card can now be reset and have its
        MCU flashed.
      - verify - the probe goes through Volcano by itself where the device plugin
        runs for it, names the rules of its node's chips, and proves that it got the
        chips that Volcano chose.
      - verify, find_pods, explain, npu_facts - name each chip's slices, and the slice
        that a Pod has. The probe proves a slice of each kind.
      release_summary: "This release adds acceptance tests for new nodes (``accept``),
        quarantine, upgrades on a full cluster, shared chips, support for Volcano,\nlive
        alerts and ``history``. It reads all bundles, reports and records that 0.1.0
        and 0.2.0 have stored.\n\nSeveral defaults are now safer, so a run may refuse
        something that 0.2.0 did. Breaking Changes lists every changed default, and
        says what to do about each.\n\nTo upgrade from 0.2.0:\n\n1. In this release's
        folder on the bastion, run ``pip install --upgrade -r requirements.txt`` and\n
        \  ``ansible-galaxy collection install --force .``. In an air gap, install
        the new kit.\n2. If the bastion has the roles of docs/cluster.md, apply them
        again. Under Volcano, also apply the roles of docs/volcano.md.\n3. If you
        deploy npu-exporter, add your Prometheus to ``npu_cluster_exporter_scrapers``,
        unless it runs in ``monitoring`` or ``kube-system``.\n   If your network plugin
        does not enforce NetworkPolicies, decide whether to set ``npu_cluster_exporter_allow_open``.\n4.
        Under AWX, put ``ascend_report_dir`` on a persistent volume.\n5. Run ``verify``.
        It has new checks, so it may fail nodes that 0.2.0 passed. Repair or quarantine
        them. If it warns about a variable's name,\n   correct the name or list it
        in ``ascend_own_variables``.\n6. Run ``site --check``. The admission guard
        is now on by default, and the plan names the workloads that it would refuse.
        Add their namespaces\n   to ``npu_cluster_guard_exempt_namespaces``, or set
        ``npu_cluster_guard`` to ``false``.\n7. Run ``site`` without ``--limit``.
        It is safe while jobs run. It restarts the Pods of npu-exporter and of the
        admission webhook.\n8. If your scripts evict Pods that have no controller
        or an ``emptyDir``, add ``-e ascend_allow_data_loss=true`` to them.\n9. Copy
        ``examples/prometheus-rules.yml`` again, and replace the nightly audit's cron
        file with the one in docs/monitoring.md.\n10. Read Security Fixes. You may
        have to delete old ``collected-*.txt`` files, or change a password.\n"
      security_fixes:
      - A suggested command no longer repeats an option that may hold a password,
        such as a ``ProxyCommand`` in ``--ssh-common-args``. It takes the value from
        a shell variable, and leaves out an ``-e`` value that has a password. If you
        have passed a password that way, change it, and delete ``summary.txt``, ``report.html``,
        the JSON reports and ``history/`` in the report folder.
      - Text from a Pod, a node or the API server could appear as a suggested command,
        completed with your kubeconfig or inventory. Such text now loses its backticks,
        and ``explain`` no longer takes a container's own termination message for
        the runtime's.
      - The bastion's roles in docs/cluster.md no longer patch Pods, and write DaemonSets
        only in ``kube-system``. Apply them again to drop the wider rights. The nightly
        audit has smaller roles of its own.
      - '``collect`` could copy a Pod''s variables from the runtime''s log. It now
        takes only that log''s errors, without any value, masks passwords and tokens
        as ``evidence`` does, and writes its file with mode 0600. Delete the ``collected-*.txt``
        files of earlier runs.'
      - npu_cluster - a Pod could pass the guard's webhook by carrying the webhook's
        own label. It could also pass the guard through an ephemeral container, or
        under Volcano through an annotation that it wrote itself.
      - npu_cluster - the device plugin no longer gets ``nodes/proxy``, which allows
        commands in any Pod, where every NPU node's kubelet is 1.33 or later, or the
        plugin is older than 7.0.
      - npu_driver - with ``npu_driver_ca_file``, every revocation list in a package's
        ``.crl`` file is now read. Only the first was.
    fragments:
    - accept.yml
    - bastion-safe-defaults.yml
    - cann-advice.yml
    - cann-role.yml
    - change-plan.yml
    - chip-condition.yml
    - chip-names.yml
    - chip-network.yml
    - cluster-parts.yml
    - cluster-safe-defaults.yml
    - crashing-container.yml
    - diagnosis.yml
    - engines.yml
    - firmware.yml
    - gate.yml
    - heartbeat-certificates.yml
    - history.yml
    - in-use.yml
    - late-evidence.yml
    - late-placeholder.yml
    - live-alerts.yml
    - maintain-and-exporter.yml
    - node-readings.yml
    - one-outage.yml
    - quarantine.yml
    - repair.yml
    - report-folder.yml
    - report-page.yml
    - rollout-advice.yml
    - sharing.yml
    - summary.yml
    - task-results.yml
    - volcano.yml
    - whole-jobs.yml
    modules:
    - description: Split a node's chips into vNPUs, or set their device\-share switch
      name: npu_sharing
      namespace: ''
    objects:
      playbook:
      - description: Test that idle nodes are fit for a long job, and open or quarantine
          them
        name: accept
        namespace: null
      - description: Show what has happened to a node or a card, and list the cards
          that were replaced
        name: history
        namespace: null
      - description: Close a node with a reason, or verify it and open it again
        name: quarantine
        namespace: null
      role:
      - description: Install CANN and the vendor's toolbox on the host
        name: npu_cann
        namespace: null
      - description: Split the chips into vNPUs, or let containers share them
        name: npu_sharing
        namespace: null
    plugins:
      callback:
      - description: Show one line for each step, and the summary
        name: summary
        namespace: null
    release_date: '2027-01-01'
