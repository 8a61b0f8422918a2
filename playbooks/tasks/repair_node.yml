---
# One round of a repair. A round ends early for your before and after tasks.
- name: Diagnose, save the evidence, and repair as far as allowed
  npuops.ascend._node_repair:
    playbook: repair
    phase: work
  register: ascend_repair_result

- name: Run your tasks
  ansible.builtin.include_tasks: user_tasks.yml
  vars:
    __ascend_turn: "{{ ascend_repair_result }}"
  when: ascend_repair_result.tasks is defined

- name: Go on with the repair
  ansible.builtin.include_tasks: repair_node.yml
  when: ascend_repair_result.goes_on is defined
