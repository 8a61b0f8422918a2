---
- name: Verify the nodes and their cluster
  hosts: "{{ (['ascend_nodes'] if groups.ascend_nodes | default([]) else []) + (['kae_nodes'] if groups.kae_nodes | default([]) else []) or 'localhost' }}"
  strategy: linear
  gather_facts: false
  become: true
  vars:
    __ascend_playbook: verify
  tasks:
    - name: Check each node
      tags: verify
      block:
        - name: Check the node
          npuops.ascend._node_check:
          ignore_unreachable: true
      rescue:
        - name: Record the node's error for the report
          npuops.ascend._failure_record:

    - name: Write the report
      ansible.builtin.import_role:
        name: npuops.ascend.npu_verify
        tasks_from: report
