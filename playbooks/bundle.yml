---
- name: Pack installed drivers for the precompiled mode
  hosts: ascend_nodes
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Do the work, and show the summary even after a failure
      block:
        - name: Pack one bundle for each kind of node
          npuops.ascend._driver_bundle:
      always:
        - name: Show the summary # noqa: run-once[task]
          npuops.ascend._show_summary:
            playbook: bundle
            title: Bundle
          run_once: true
