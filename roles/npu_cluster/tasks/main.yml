---
- name: See whether the node serves the handler
  npuops.ascend.role_step:
    step: verify
    roles: [npu_cluster]

- name: Set up the cluster
  ansible.builtin.import_tasks: apply.yml
