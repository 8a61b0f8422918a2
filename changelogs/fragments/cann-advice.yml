---
minor_changes:
  - >-
    ``verify`` and ``explain`` warn of a running container whose CANN is not known to work with the node's driver, and the plan
    of an upgrade names the jobs for which that would be so. ``npu_verify_cann_drivers`` extends the table.
