---
- name: Install or stage the driver
  npuops.ascend.role_step:
    step: driver
  register: __npu_driver_result

- name: Reboot for the driver, if that is allowed and harms no work
  npuops.ascend.role_step:
    step: reboot
  throttle: "{{ npu_driver_reboot_batch | int(1) }}"
  when: __npu_driver_result.reboot_needed | default(false)
