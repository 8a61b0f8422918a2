---
- name: See whether the node serves the handler
  npuops.ascend.role_step:
    step: verify

- name: Set up the cluster
  ansible.builtin.import_tasks: apply.yml
