---
minor_changes:
  - >-
    Each Node has the label ``npuops.ascend/driver-version``, so that a job can stay on one version during a rollout.
  - >-
    While an upgrade is under way, ``verify`` only warns of the old versions of a node that waits for its turn.
  - >-
    A rollout's plan groups busy nodes by job. ``ascend_upgrade_reserve`` closes all of a job's nodes together and ends,
    so that a later run finds them idle. ``ascend_upgrade_wait`` closes them together too.
