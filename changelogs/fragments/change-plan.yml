---
minor_changes:
  - >-
    ``site --check`` ends with a plan for a change ticket. It lists each change once, with its nodes and versions, says
    whether containerd, Docker or the device plugin restarts and which nodes reboot, and names what is deferred, refused
    or not known.
bugfixes:
  - >-
    A run with an inventory that lacks some nodes no longer counts as a run on the whole fleet. It could clear a stored
    finding of ``network.pool``, ``network.addresses`` or ``cluster.exporter`` without seeing the nodes that caused it.
  - >-
    ``site --check`` shows the reboot of a node that already waits for one, also when its driver is to be repaired.
