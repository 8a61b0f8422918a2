---
minor_changes:
  - >-
    Each Node has the label ``npuops.ascend/driver-version``, so that a job can stay on one version during a rollout.
