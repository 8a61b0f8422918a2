---
- name: Find the Pods that hold a device
  # The fleet's own variables apply, and with no inventory the API server alone answers.
  hosts: &fleet >-
    {{ (['ascend_nodes'] if groups.ascend_nodes | default([]) else []) + (['kae_nodes'] if groups.kae_nodes | default([]) else []) or 'localhost' }}
  strategy: linear
  gather_facts: false
  become: true
  run_once: true # noqa: run-once[play]
  tasks:
    - name: Say so if the question cannot be asked
      block:
        - name: Ask the API server
          npuops.ascend._find_pods:
            phase: locate
          register: __ascend_located
      always:
        - name: Summary, if the run has stopped
          npuops.ascend._show_summary:
            playbook: find_pods

    - name: Ask the node
      npuops.ascend._node_devices:
      delegate_to: "{{ item }}"
      loop: "{{ __ascend_located.hosts }}"

    - name: Hand the nodes to the next play
      ansible.builtin.set_fact:
        __ascend_to_ask: "{{ __ascend_located.fleet }}"
      delegate_to: localhost
      delegate_facts: true

- name: Ask every node, if none is named
  hosts: "{{ hostvars['localhost']['__ascend_to_ask'] | default('!all') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Ask the node
      npuops.ascend._node_devices:

- name: Answer
  hosts: *fleet
  strategy: linear
  gather_facts: false
  run_once: true # noqa: run-once[play]
  tasks:
    - name: End with the summary, also after a failure
      block:
        - name: Weigh the sources, and evict if asked
          npuops.ascend._find_pods:
            phase: conclude
          register: ascend_found_pods

        - name: Fail if the eviction was refused
          npuops.ascend._node_verdict:
      always:
        - name: Answer
          npuops.ascend._show_summary:
            playbook: find_pods
            lines: "{{ ascend_found_pods.summary | default([]) }}"
