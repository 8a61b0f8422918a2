---
minor_changes:
  - With ``ascend_kubernetes=false``, the playbooks work on hosts that belong to no cluster.
  - Docker is a second engine, with the module ``docker_runtime``. Under Kubernetes it needs ``npu_runtime_default``.
  - Nodes on CRI-O or iSulad, and those with ``npu_runtime_engine=none``, get the driver, firmware, network and checks.
  - A Docker container that is no Pod's makes its node busy if it was given a chip, unless ``ascend_ignore_containers`` lists it.
bugfixes:
  - On k3s with ``--docker``, Docker's own containerd was taken for the kubelet's.
