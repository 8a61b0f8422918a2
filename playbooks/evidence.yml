---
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
            playbook: evidence
            phase: locate
          register: __ascend_located
      always:
        - name: Summary, if the run has stopped
          npuops.ascend._show_summary:
            playbook: evidence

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
    - name: End with the summary, also after a failure
      block:
        - name: Write the archive
          npuops.ascend._node_repair:
            playbook: evidence
            phase: work
          register: ascend_evidence_result
      always:
        - name: Summary
          npuops.ascend._show_summary:
            playbook: evidence
            lines: "{{ ascend_evidence_result.summary | default([]) }}"
