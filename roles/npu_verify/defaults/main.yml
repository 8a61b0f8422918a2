---
# meta/argument_specs.yml describes these, and those that have no default.
npu_verify_probe_image: ""
npu_verify_probe_namespace: kube-system
npu_verify_probe_scheduler: default-scheduler
npu_verify_probe_timeout: 120
npu_verify_probe_again: false
npu_verify_plugin_wait: 120
npu_verify_timeout: 60
npu_verify_network: true
npu_verify_cann_drivers: []
