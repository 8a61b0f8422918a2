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
      - The bastion needs the Python library ``kubernetes`` 37.0.3 or later. Run ``pip install --upgrade -r requirements.txt``.
      - A bastion that deploys the webhook needs access to ``networkpolicies``. Apply the role in docs/cluster.md again.
      - Kubernetes before 1.20, containerd before 1.6 and a bastion with Python before 3.10 are refused.
      bugfixes:
      - A Node that ``ascend_node_name`` names is left alone if it is another machine.
      - A chip that a container has under another chip's name was taken for that other chip.
      - A credential that is renewed in mid-run is picked up, a failing credential plugin is named, and a kubeconfig's ``as``
        is honoured.
      - A policy that the API server offers and does not enforce no longer replaces a working webhook.
      - A process that has only mapped a chip, or whose first thread has ended, was not seen to hold it.
      - After an eviction, ``find_pods`` could promise that the replacement would stay off a chip which the plugin still offered.
      - Every playbook warns of an unknown variable with one of our prefixes.
      - Eviction works on Kubernetes 1.20 and 1.21, and waits for an eviction webhook or a namespace that is being deleted.
      - On k3s with ``--docker``, Docker's own containerd was taken for the kubelet's.
      - Pods that get chips from HAMi, as dynamic vNPUs or through a DRA claim are found, and one with a claim makes its node
        busy.
      - Someone else's admission no longer makes ``verify`` fail.
      - The device plugins start where the kubelet has another ``--root-dir``.
      - The playbooks work whatever ``strategy`` ansible.cfg sets.
      - The probe no longer fails a node whose device plugin ``site`` has just replaced.
      - The report's ``firmware`` is the version that the cards run. It was empty unless the firmware's package had been installed.
      - '``explain`` no longer takes HAMi''s keys for misspellings, a crashed plugin for a wrong key, withheld chips for a
        busy fleet, or another vendor''s hook for ascend-docker-runtime.'
      - bundle - a later playbook of the same run sees the new bundle.
      - containerd_handler - a config with a long array is edited in linear time, and its limit of 1,000 lines is gone.
      - containerd_handler - on k3s and RKE2 the restart is refused while a Pod holds a device, and servers restart singly.
      - k3s with another ``--data-dir`` is recognised, and one that is too old for its base template is refused before any
        change.
      - kae - a module that does not take its engines is put back, and ``kae.boot`` does not fail for a newer collection.
      - npu_cluster - when admission moves between the webhook and a policy, the old way stays until the new one is seen to
        work.
      - npu_driver - ``/root/ascend_check`` is neither refused nor deleted.
      - npu_driver - ``site`` mends a precompiled driver whose record is lost, and no longer takes it for an operator's.
      - npu_driver - ``tar`` and the kernel's own compiler are installed, and the folder of RPMs never downgrades the OS.
      - npu_driver - a staged driver has the files, modules, labels and library folders of an installed one.
      - npu_driver - an ``/etc/hccn.conf`` with settings but no address is kept through an install, too.
      - npu_driver - more PCI ids, chips on UnifiedBus, and more package names are known.
      - npu_driver - staging, reboots and upgrades wait for every chip, and ``site`` does not reboot into a kernel with no
        driver.
      - npu_runtime - packages with hard links to themselves, as the vendor packs them, are unpacked.
      - npu_runtime - the handler gets containerd 2's cgroup driver where the kubelet does, and a runtime too old for the
        950 is refused.
      - npu_verify - the probe passes on A3 and 310. IPv6 addresses, GRUB's drop-ins and several fault codes are read.
      - npu_verify - the report has KAE's checks from an earlier role, and the state that an error left.
      - npu_verify - with ``serial``, a failing cluster check stops the first batch.
      - remove - it claims the Node as ``upgrade`` does, so neither takes a node from under the other.
      - site - a reboot claims the Node as ``upgrade`` does, and is deferred while a process outside any Pod holds a chip.
      - site - copies on nodes are synced and checksummed, and systemd is never reloaded.
      - site - it changes nothing on a node whose Node is claimed, or whose ``ascend_node_name`` is another machine's.
      - site - it warns of cluster variables that differ between hosts, and deletes nothing because of ``--limit``.
      - site, verify, upgrade - two hosts that are one machine are named before any change.
      - upgrade - a node is blocked beforehand if a taint would keep a paused Pod from coming back.
      - upgrade - a precompiled node on a kernel with no bundle can be moved to ``os_managed``, which the advice now names.
      - upgrade - a resumed run that wants other versions than the interrupted one says so.
      - upgrade - for a Node that has joined again without our labels, it names a command that restores them.
      - upgrade - it finishes a node whose Node was deleted and has joined again.
      - upgrade - pausing a DaemonSet works under Kyverno and Pod Security, holds during its rollout, and is tried by ``--check``.
      - upgrade, site - a DaemonSet's Pod that requests a chip is work, and is stopped only where eviction is allowed.
      - upgrade, site - a cordon that someone set after lifting ours stays.
      - verify - a remembered probe stands only while the runtime's files, the handler's settings and the device plugin are
        unchanged. One that 0.1.0 remembered is made again when a chip is free.
      - verify - it fails without a kubeconfig also after ``site`` in the same run.
      minor_changes:
      - A Docker container that is no Pod's makes its node busy if it was given a chip, unless ``ascend_ignore_containers``
        lists it.
      - A command that a message suggests has the user's inventory and kubeconfig.
      - AWX's ``K8S_AUTH_*`` variables are used where no kubeconfig is named.
      - Alert rules for Prometheus are in ``examples/prometheus-rules.yml``.
      - Docker is a second engine, with the module ``docker_runtime``. Under Kubernetes it needs ``npu_runtime_default``.
      - Each chip in the report has its card's ``serial``.
      - Each playbook ends with a plain summary, with nodes as ranges, and writes it as ``summary.txt``. An error stands there
        once; ``-v`` also tells it at its task.
      - Long waits say what they wait for, and how long is left.
      - Nodes on CRI-O or iSulad, and those with ``npu_runtime_engine=none``, get the driver, firmware, network and checks.
      - The probe meets ``restricted`` Pod Security and CPU quotas, and ``ascend_image_pull_secrets`` serves all our Pods.
      - The report folder's ``history/`` keeps each playbook's last 100 results (``ascend_history_runs``).
      - Whatever cordons a node posts Events on it, if the bastion may create ``events``.
      - With ``ascend_device=unhealthy`` and no node, ``find_pods`` lists the whole fleet's bad chips.
      - With ``ascend_kubernetes=false``, the playbooks work on hosts that belong to no cluster.
      - '``npu_cluster_exporter_image`` deploys Huawei''s npu-exporter.'
      - '``report.html`` has a map of all chips, folds sound nodes away, and finds a node by name, serial number or job.'
      - '``site`` and ``verify`` write ``metrics.prom`` and ``chips.csv`` for the whole fleet, and say what is new since the
        last run.'
      - '``verify``, ``find_pods``, ``explain`` and ``upgrade`` name the chips that the device plugin withholds or has isolated.
        For that, give the bastion the new Role in docs/cluster.md, and ``list`` on ``resourceclaims`` if the cluster uses
        DRA.'
      - bundle - an extracted package is taken as ``ascend_bundle_tree``, and bundles carry the driver's severity table.
      - maintain - it needs one more ConfigMap in the bastion's Role; see docs/cluster.md.
      - npu_cluster, kae - ``ascend_tolerations`` adds tolerations to the device plugins.
      - npu_driver - ``npu_driver_chip_wait`` limits the wait for chips, and ``npu_driver_vnpu_guest`` installs a guest's
        modules.
      - npu_quota - ``prunable`` marks keys as the inventory's.
      - npu_verify - the checks ``driver.files``, ``driver.modules`` and ``driver.notices`` are new, and ``npu_verify_network``
        turns ``chips.network`` off.
      - remove - it takes off the device plugin's selector labels and folders that ``site`` recorded making.
      - site - it runs the role ``npu_network`` where that role's variables are set.
      - site - on nodes that 0.1.0 set up, the report names what waits for the next boot.
      - site - the tags ``driver``, ``runtime``, ``cluster``, ``kae`` and ``verify`` run one part, and a converged node takes
        one round trip.
      - upgrade - ``ascend_upgrade_abandon`` gives up an unfinished upgrade.
      - verify - it compares the ports that have an address across the fleet. Give nodes that differ on purpose an ``npu_network_pool``
        each.
      release_summary: "This release carries a fleet past its first day: kernel updates (``maintain``), failed chips (``repair``,\
        \ ``evidence``), the chips'\nnetwork (``npu_network``, ``fabric``, ``rank_table``), metrics and alerts, and hosts\
        \ with Docker. Playbooks written for 0.1.0 run\nunchanged, and its bundles, reports and records on nodes and Nodes\
        \ are still read.\n\nThe steps from 0.1.0:\n\n1. On the bastion, which needs Python 3.10 or later, run ``pip install\
        \ --upgrade -r requirements.txt`` and\n   ``ansible-galaxy collection install --force .`` in this release's folder.\
        \ In an air gap, install the new kit.\n2. If the bastion has the ClusterRole of docs/cluster.md, apply it again, and\
        \ add the new Role there.\n3. Run ``site --check``, and then ``site``. Both are safe under jobs. A device plugin from\
        \ 26.0, or under Volcano, restarts once.\n4. For a ``precompiled`` fleet, run ``bundle`` again. Old bundles still\
        \ boot, with a warning.\n5. Run ``verify``. It has new checks, so it may name faults that 0.1.0 passed.\n"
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
      - description: Test the chips' network, and name the port, node or switch at fault
        name: fabric
        namespace: null
      - description: Roll your own tasks, or a reboot into a new kernel, over the fleet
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
