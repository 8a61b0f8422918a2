---
- name: Inspect the node and check the plan
  npuops.ascend.role_step:
    step: plan
    roles: [npu_runtime]

- name: Carry out the plan
  ansible.builtin.import_tasks: apply.yml
