---
- name: Pack installed drivers for the precompiled mode
  hosts: ascend_nodes
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: End with the summary, also after a failure
      block:
        - name: Pack one bundle for each kind of node
          npuops.ascend._driver_bundle:
      always:
        - name: Summary # noqa: run-once[task]
          npuops.ascend._show_summary:
            playbook: bundle
            title: Bundle
          run_once: true
