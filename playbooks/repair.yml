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
    - name: Do the work, and show the summary even after a failure
      block:
        - name: Diagnose, save the evidence, and repair as far as allowed
          npuops.ascend._node_repair:
            playbook: repair
            phase: work
          register: ascend_repair_result

        - name: Fail if the repair was deferred or did not help
          npuops.ascend._node_verdict:
      always:
        - name: Show the summary
          npuops.ascend._show_summary:
            playbook: repair
            lines: "{{ ascend_repair_result.summary | default([]) }}"
