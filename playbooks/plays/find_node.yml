---
# The first play of repair and evidence. The importing playbook gives its name in __ascend_playbook.
- name: Find the node
  hosts: "{{ 'ascend_nodes' if groups.ascend_nodes | default([]) else 'localhost' }}"
  strategy: linear
  gather_facts: false
  run_once: true # noqa: run-once[play]
  tasks:
    - name: Say so if there is no such node
      block:
        - name: Ask the API server
          npuops.ascend._node_repair:
            playbook: "{{ __ascend_playbook }}"
            phase: locate
          register: __ascend_located
      always:
        - name: Summary, if the run has stopped
          npuops.ascend._show_summary:
            playbook: "{{ __ascend_playbook }}"

    - name: Hand the node to the next play
      ansible.builtin.set_fact:
        __ascend_subject: "{{ __ascend_located.host }}"
      delegate_to: localhost
      delegate_facts: true
