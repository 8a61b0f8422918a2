---
breaking_changes:
  - npu_cluster - npu-exporter listens only where its NetworkPolicy is enforced. Elsewhere it stays closed, and ``cluster.exporter`` fails.
    If your network plugin enforces no policies, as with Flannel alone, and every Pod may read the exporter, set
    ``npu_cluster_exporter_allow_open`` to ``true`` before upgrading. The next ``site`` restarts the exporter's Pods.
