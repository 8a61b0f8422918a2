---
- name: Apply labels, RuntimeClass, device plugin, admission and quotas # noqa: run-once[task]
  npuops.ascend.role_step:
    step: cluster
  run_once: true
