---
- name: Find the node
  ansible.builtin.import_playbook: plays/find_node.yml
  vars:
    __ascend_playbook: evidence

- name: Gather evidence for the vendor's support
  hosts: "{{ hostvars['localhost']['__ascend_subject'] | default('!all') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Do the work, and show the summary even after a failure
      block:
        - name: Write the evidence archive
          npuops.ascend._node_repair:
            playbook: evidence
            phase: work
          register: ascend_evidence_result
      always:
        - name: Show the summary
          npuops.ascend._show_summary:
            playbook: evidence
            lines: "{{ ascend_evidence_result.summary | default([]) }}"
