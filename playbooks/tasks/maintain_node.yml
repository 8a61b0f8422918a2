---
# One round of a node's turn. A round ends early for your tasks, or to let other nodes start their long steps.
- name: Drain, maintain, verify and return to service
  npuops.ascend._fleet_maintain:
    phase: round
  register: __ascend_turn

- name: Run your tasks
  ansible.builtin.include_tasks: user_tasks.yml
  when: __ascend_turn.tasks is defined

- name: Go on with the node's turn
  ansible.builtin.include_tasks: maintain_node.yml
  when: __ascend_turn.goes_on is defined

- name: Try again if the node had to wait for another node
  ansible.builtin.include_tasks: maintain_node.yml
  when: __ascend_turn.put_off is defined
