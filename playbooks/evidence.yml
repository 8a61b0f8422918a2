---
- name: Find the node
  hosts: "{{ 'ascend_nodes' if groups.ascend_nodes | default([]) else 'localhost' }}"
  strategy: linear
  gather_facts: false
  run_once: true # noqa: run-once[play]
  tasks:
    - name: Ask the API server
      npuops.ascend.node_repair:
        playbook: evidence
        phase: locate
      register: __ascend_located

    - name: Hand the node to the next play
      ansible.builtin.set_fact:
        __ascend_subject: "{{ __ascend_located.host }}"
      delegate_to: localhost
      delegate_facts: true

- name: Gather evidence for the vendor's support
  hosts: "{{ hostvars['localhost']['__ascend_subject'] | default('!all') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Write the archive
      npuops.ascend.node_repair:
        playbook: evidence
        phase: work
      register: ascend_evidence_result

    - name: Summary
      npuops.ascend.show_summary:
        lines: "{{ ascend_evidence_result.summary }}"
