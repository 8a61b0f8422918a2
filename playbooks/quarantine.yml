---
- name: Find the node
  ansible.builtin.import_playbook: plays/find_node.yml
  vars:
    __ascend_playbook: quarantine

- name: Close the node, or open it again
  hosts: "{{ hostvars['localhost']['__ascend_subject'] | default('!all') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Do the work, and show the summary even after a failure
      block:
        - name: Quarantine the node, or verify it and end its quarantine
          npuops.ascend._node_repair:
            playbook: quarantine
            phase: work
          register: ascend_quarantine_result
      always:
        - name: Show the summary
          npuops.ascend._show_summary:
            playbook: quarantine
            lines: "{{ ascend_quarantine_result.summary | default([]) }}"
