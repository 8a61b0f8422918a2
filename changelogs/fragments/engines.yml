---
bugfixes:
  - kae - the device plugin's image is imported into the engine that the kubelet uses. With ``npu_runtime_engine=none``
    it was always sent to containerd, which failed on a node that runs Docker.
minor_changes:
  - npu_runtime - one task, "Register the handler in the container engine", replaces the two for containerd and Docker.
    ``npu_runtime_restart_batch`` now also limits how many hosts reload Docker at once.
