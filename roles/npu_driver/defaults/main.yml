---
# meta/argument_specs.yml describes these, and those that have no default.
npu_driver_mode: auto
npu_driver_version: ""
npu_driver_min_version: "23.0"
npu_driver_firmware_version: ""
npu_driver_mcu_version: ""
npu_driver_mcu_wait: 120
npu_driver_user: HwHiAiUser
npu_driver_group: HwHiAiUser
npu_driver_install_for_all: false
npu_driver_extra_packages: []
npu_driver_url: ""
npu_driver_checksum: ""
npu_driver_ca_file: ""
npu_driver_reboot_batch: 1
npu_driver_chip_wait: 600
npu_driver_vnpu_guest: false
