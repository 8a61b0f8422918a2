---
security_fixes:
  - Any user of a node could have a program run as root, by naming a process ``dockerd`` or ``kubelet``. Rootless Docker could be
    taken for the host's. Now only processes that root runs outside containers and user namespaces count.
  - Adding the runtime to a dockerd that is started with ``--authorization-plugin`` turned its access control off until its next
    restart. That reload is now refused. If the new check ``docker.authorization`` warns on a host, restart Docker there.
breaking_changes:
  - "A kubelet that runs in a container, as under RKE1, no longer tells ``npu_runtime_engine: auto`` which engine the node has.
    If it uses Docker, set ``npu_runtime_engine: docker``."
  - At boot, Docker now waits until the chips have started, for up to ``npu_driver_chip_wait`` seconds. Run ``site`` once on hosts
    that have Docker. It restarts nothing. Until then the new check ``runtime.boot`` fails there.
bugfixes:
  - A Docker container with ``--restart always`` stayed down after a reboot, because Docker started before the chips.
  - Docker from a snap is refused by ``site`` and fails ``verify``. It listed the runtime, but could start no container under it.
  - containerd is no longer restarted while systemd would restart another running unit with it. A kubelet whose unit requires
    containerd stops the restart only while a Pod has a device. ``npu_runtime_force_restart`` overrides both.
  - Images that come as archives are pinned in containerd, so that the kubelet does not delete them when the disk fills. ``site`` also
    pins those that an earlier release imported, and ``remove`` takes our pins off.
  - A restart of containerd is also refused when it would move its ``root`` or ``state`` folder, or load a pending edit of the
    config of k3s or RKE2.
