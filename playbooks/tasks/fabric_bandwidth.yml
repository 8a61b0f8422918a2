---
- name: Find the idle chips
  npuops.ascend._fleet_fabric:
    phase: find_idle

- name: Pair the idle chips # noqa: run-once[task]
  npuops.ascend._fleet_fabric:
    phase: plan_bandwidth
  run_once: true
  register: __ascend_bandwidth

- name: Run each pass of the bandwidth test
  ansible.builtin.include_tasks: fabric_bandwidth_pass.yml
  loop: "{{ __ascend_bandwidth.passes }}"
  loop_control:
    loop_var: __ascend_pass
