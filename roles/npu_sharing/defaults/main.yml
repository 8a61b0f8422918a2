---
# meta/argument_specs.yml describes these. Without npu_sharing_vnpus and npu_sharing_device_share, the chips are left as they are.
npu_sharing_hami: false
