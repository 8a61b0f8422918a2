---
argument_specs:
  main:
    short_description: Deploy ascend-docker-runtime and register it with containerd or Docker
    description:
      - Deploys ascend-docker-runtime and its mount list, and registers it with containerd or Docker.
      - The engine's config file is edited, not replaced, and is put back if the engine does not start.
    options:
      npu_runtime_engine:
        description: The engine to configure. auto is the kubelet's or, without a cluster, Docker if it is installed. With none, no runtime is deployed.
        type: str
        choices: [auto, containerd, docker, none]
        default: auto
      npu_runtime_version:
        description: The runtime that nodes should have. By default an installed one stays, and a bare node gets the
          folder's only one.
        type: str
      npu_runtime_accept_eula:
        description: You accept the licence agreement in the package, as 26.1 and later demand.
        type: bool
        default: false
      npu_runtime_dir:
        description: Where its programs go. By default where they are, else under /usr/local/Ascend, or /opt/Ascend
          if that is read-only.
        type: str
      npu_runtime_extra_mounts:
        description: More host paths for every Pod with a chip to see.
        type: list
        elements: str
        default: []
      npu_runtime_default:
        description: Make the handler the engine's default, which lets any image reach the chips. Kubernetes on Docker needs it.
        type: bool
        default: false
      npu_runtime_force_restart:
        description: Restart containerd, or reload Docker, even if that loads someone else's pending change, or kills containers.
        type: bool
        default: false
      npu_runtime_restart_batch:
        description: How many nodes may restart containerd, or reload Docker, at once. The first restart of containerd is made alone.
        type: int
        default: 10
      ascend_kubernetes:
        description: False says that the host belongs to no cluster. It is never guessed.
        type: bool
        default: true
      ascend_packages_dir:
        description: The bastion's folder of vendor packages, bundles, OS packages (os/) and image archives (images/).
        type: path
      ascend_runtime_class:
        description: The name of both the RuntimeClass and containerd's handler.
        type: str
        default: ascend
