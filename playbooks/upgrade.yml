---
- name: Plan the upgrade, and stage its packages
  hosts: "{{ 'ascend_nodes' if groups.ascend_nodes | default([]) else 'localhost' }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Show the plan, or why there is none
      block:
        - name: Inspect the node
          npuops.ascend._fleet_upgrade:
            phase: survey

        - name: Ask the cluster which nodes are busy # noqa: run-once[task]
          npuops.ascend._fleet_upgrade:
            phase: plan
          run_once: true
          register: ascend_upgrade_plan
      always:
        - name: Plan # noqa: run-once[task]
          npuops.ascend._show_summary:
            playbook: upgrade
            lines: "{{ ascend_upgrade_plan.summary | default([]) }}"
          run_once: true

    - name: Prepare the rollout
      when: not ansible_check_mode
      block:
        - name: Stage the new packages and the rollback packages
          npuops.ascend._fleet_upgrade:
            phase: stage

        - name: Order the nodes # noqa: run-once[task]
          npuops.ascend._fleet_upgrade:
            phase: order
          run_once: true
          register: __ascend_waves

        - name: Hand the order to the next play # noqa: run-once[task]
          ansible.builtin.set_fact:
            __ascend_rollout: "{{ __ascend_waves }}"
          delegate_to: localhost
          delegate_facts: true
          run_once: true

- name: Upgrade the next nodes
  hosts: "{{ hostvars['localhost']['__ascend_rollout']['hosts'] | default('!all') }}"
  serial: "{{ hostvars['localhost']['__ascend_rollout']['sizes'] | default(1) }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Cordon, upgrade, verify and uncordon
      npuops.ascend._fleet_upgrade:
        phase: node

- name: Sum up
  hosts: ascend_nodes
  strategy: linear
  gather_facts: false
  tasks:
    - name: Sum up what was done
      when: not ansible_check_mode
      block:
        - name: Write upgrade.json # noqa: run-once[task]
          npuops.ascend._fleet_upgrade:
            phase: summary
          run_once: true
          register: ascend_upgrade_result

        - name: End with the summary, also after a failure
          block:
            - name: Fail each node that is not as the inventory wants
              npuops.ascend._node_verdict:
          always:
            - name: Summary # noqa: run-once[task]
              npuops.ascend._show_summary:
                playbook: upgrade
                lines: "{{ ascend_upgrade_result.summary }}"
              run_once: true
