---
# The first play of repair, evidence and quarantine. The importing playbook gives its name in __ascend_playbook.
- name: Find the node
  hosts: "{{ 'ascend_nodes' if groups.ascend_nodes | default([]) else 'localhost' }}"
  strategy: linear
  gather_facts: false
  run_once: true # noqa: run-once[play]
  tasks:
    - name: Find the node, and show the error if that fails
      block:
        - name: Look the node up in the cluster
          npuops.ascend._node_repair:
            playbook: "{{ __ascend_playbook }}"
            phase: locate
          register: __ascend_located
      always:
        - name: Show the error, if there is one
          npuops.ascend._show_summary:
            playbook: "{{ __ascend_playbook }}"

    - name: Pass the node to the next play
      ansible.builtin.set_fact:
        __ascend_subject: "{{ __ascend_located.host }}"
      delegate_to: localhost
      delegate_facts: true
