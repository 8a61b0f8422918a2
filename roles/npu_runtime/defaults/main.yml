---
# meta/argument_specs.yml describes these, and those that have no default.
npu_runtime_engine: auto
npu_runtime_version: ""
npu_runtime_accept_eula: false
npu_runtime_dir: ""
npu_runtime_extra_mounts: []
npu_runtime_default: false
npu_runtime_force_restart: false
npu_runtime_restart_batch: 10
