---
# Another split for the demo's npu-1.
npu_sharing_vnpus:
  - templates: [vir04, vir04_3c]
    chips: [2, 3]
