---
minor_changes:
  - >-
    Each Node has the label ``npuops.ascend/driver-version``, so that a job can stay on one version during a rollout.
  - >-
    While an upgrade is under way, ``verify`` only warns of the old versions of a node that waits for its turn.
