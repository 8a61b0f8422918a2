---
- name: Converge the cluster
  tags: cluster
  block:
    - name: See whether the node serves the handler
      npuops.ascend._node_check:
        roles: [npu_cluster]

    - name: Plan and apply the cluster's objects
      ansible.builtin.import_tasks: apply.yml
