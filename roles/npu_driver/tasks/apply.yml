---
# One task for both modes, so that no node waits for another's build. A preinstalled driver is someone else's, and only checked.
- name: Install the driver from the vendor's package (os_managed) or a bundle (precompiled)
  npuops.ascend._driver_install:
  when: __npu_driver_todo.deploy
  register: __npu_driver_install

# With more hosts than forks, the task above only starts each install, so that all of them run at once.
- name: Wait for the driver's install
  npuops.ascend._driver_install:
  when: __npu_driver_install.goes_on | default(false)

- name: Renew the node's copy of the driver's package
  npuops.ascend._driver_copies:
  when: __npu_driver_todo.repair_copies

- name: Flash the firmware, unless the driver waits for a reboot
  npuops.ascend._firmware_flash:
  when: __npu_driver_todo.flash
  register: __npu_driver_flash

- name: Wait for the firmware's flash
  npuops.ascend._firmware_flash:
  when: __npu_driver_flash.goes_on | default(false)

- name: Reboot if that is due
  ansible.builtin.import_tasks: reboot.yml
  when: __npu_driver_todo.may_reboot
