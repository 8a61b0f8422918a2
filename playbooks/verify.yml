---
- name: Verify Ascend nodes and their cluster
  hosts: ascend_nodes
  gather_facts: false
  become: true
  tasks:
    - name: Verify
      ansible.builtin.import_role:
        name: npuops.ascend.npu_verify
        # The step checks the variables itself, so that a bad one fails a node in the report and not the report.
        rolespec_validate: false
