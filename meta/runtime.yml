---
requires_ansible: ">=2.16.0"
action_groups:
  cluster:
    - device_pods_info
    - npu_quota
    - runtime_class
