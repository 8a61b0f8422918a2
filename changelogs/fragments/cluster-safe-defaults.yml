---
breaking_changes:
  - npu_cluster, kae - a run on part of the fleet (``--limit``, or a play for some of the hosts) no longer changes or deletes the
    device plugins, the exporter, the RuntimeClass, admission or quotas, which the other nodes share. It labels its own Nodes and creates
    what they lack. To apply such a change, run ``site`` without ``--limit``; with ``--tags cluster`` it touches no node.
bugfixes:
  - npu_cluster - only the last part of an image's name decides whether a DaemonSet is a device plugin. With images under a path
    such as ``REGISTRY/ascend/``, ``site`` deleted our own KAE plugin, or took another vendor's plugin for Huawei's.
