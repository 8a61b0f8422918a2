---
# meta/argument_specs.yml describes these, and those that have no default.
npu_cluster_replace_runtime_class: false
npu_cluster_admission: auto
npu_cluster_webhook_image: ""
npu_cluster_guard_exempt_namespaces:
  - kube-system
npu_cluster_quotas: []
npu_cluster_prune_quotas: false
npu_cluster_exporter_image: ""
npu_cluster_exporter_allow_open: false
npu_cluster_exporter_scrapers:
  - kube-system
  - monitoring
npu_cluster_device_plugin_image: ""
npu_cluster_device_plugin_version: ""
npu_cluster_device_plugin_volcano: false
