---
- name: Find the node
  ansible.builtin.import_playbook: plays/find_node.yml
  vars:
    __ascend_playbook: repair

- name: Repair the node
  hosts: "{{ hostvars['localhost']['__ascend_subject'] | default('!all') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: End with the summary, also after a failure
      block:
        - name: Diagnose, keep the evidence, and do what is allowed
          npuops.ascend._node_repair:
            playbook: repair
            phase: work
          register: ascend_repair_result

        - name: Fail unless the node is mended, or was only looked at
          npuops.ascend._node_verdict:
      always:
        - name: Summary
          npuops.ascend._show_summary:
            playbook: repair
            lines: "{{ ascend_repair_result.summary | default([]) }}"
