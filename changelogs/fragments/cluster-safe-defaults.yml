---
bugfixes:
  - npu_cluster - only the last part of an image's name decides whether a DaemonSet is a device plugin. With images under a path
    such as ``REGISTRY/ascend/``, ``site`` deleted our own KAE plugin, or took another vendor's plugin for Huawei's.
