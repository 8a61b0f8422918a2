---
bugfixes:
  - >-
    A run with an inventory that lacks some nodes no longer counts as a run on the whole fleet. It could clear a stored
    finding of ``network.pool``, ``network.addresses`` or ``cluster.exporter`` without seeing the nodes that caused it.
