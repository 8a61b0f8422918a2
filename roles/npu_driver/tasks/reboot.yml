---
- name: Reboot, if that is due, allowed and harms no work
  npuops.ascend._node_reboot:
  throttle: "{{ npu_driver_reboot_batch | int(1) }}"
  register: __npu_driver_reboot

# Where the batch is larger than Ansible's forks, the task above only starts each reboot.
- name: Wait for the reboots, and start the next
  ansible.builtin.include_tasks: reboot.yml
  when: __npu_driver_reboot.goes_on | default(false)
