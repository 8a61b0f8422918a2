---
# After `make demo`: tests/lab/run ansible-playbook npuops.ascend.upgrade -e @tests/lab/upgrade.yml
npu_driver_version: 25.2.0
# A precompiled driver is never unloaded, so npu-2 gets its new one by a reboot.
ascend_allow_reboot: true
