---
- name: Verify the nodes and their cluster
  hosts: "{{ (['ascend_nodes'] if groups.ascend_nodes | default([]) else []) + (['kae_nodes'] if groups.kae_nodes | default([]) else []) or 'localhost' }}"
  gather_facts: false
  become: true
  tasks:
    - name: Check each node
      block:
        - name: Check the node
          npuops.ascend.role_step:
            step: check
            roles_by_group:
              ascend_nodes: [npu_verify]
              kae_nodes: [kae]
          ignore_unreachable: true
      rescue:
        - name: Leave the node's error to the report
          ansible.builtin.meta: noop

    - name: Report
      ansible.builtin.import_role:
        name: npuops.ascend.npu_verify
        tasks_from: report
