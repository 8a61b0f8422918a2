---
bugfixes:
  - kae - the device plugin's image is imported into the engine that the kubelet uses. With ``npu_runtime_engine=none``
    it was always sent to containerd, which failed on a node that runs Docker.
