---
- name: Plan a round of pings # noqa: run-once[task]
  npuops.ascend._fleet_fabric:
    phase: plan_pings
  run_once: true
  register: __ascend_pings

- name: Send this node's pings
  npuops.ascend._fleet_fabric:
    phase: ping
  when: __ascend_pings.any_due

- name: Repeat until every suspect port is confirmed or cleared
  ansible.builtin.include_tasks: fabric_pings.yml
  when: __ascend_pings.any_due
