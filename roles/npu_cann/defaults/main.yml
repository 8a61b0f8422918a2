---
# meta/argument_specs.yml describes these. With no version, nothing is installed.
npu_cann_version: ""
npu_cann_toolbox_version: ""
npu_cann_accept_eula: false
