---
- name: Converge the KAE engines
  tags: kae
  block:
    - name: Inspect the node and plan the KAE engines
      npuops.ascend._node_plan:
        roles: [kae]
      register: __kae_plan

    - name: Carry out the plan
      ansible.builtin.include_tasks: apply.yml
      vars:
        __kae_todo: "{{ __kae_plan.kae }}"
      when: __kae_plan.changes | default(false)

    - name: Check the engines again
      npuops.ascend._node_check:
        roles: [kae]
        after_changes: true
      when: __kae_plan.changes | default(false)

    - name: Deploy the KAE device plugin, if an image is named # noqa: run-once[task]
      npuops.ascend._cluster_objects:
        roles: [kae]
      run_once: true
