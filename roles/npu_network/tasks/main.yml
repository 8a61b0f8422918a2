---
- name: Converge the chips' network
  tags: network
  block:
    - name: Read the ports and plan their settings
      npuops.ascend._node_plan:
        roles: [npu_network]
      register: __npu_network_plan

    - name: Carry out the plan
      ansible.builtin.include_tasks: apply.yml
      vars:
        __npu_network_todo: "{{ __npu_network_plan.network }}"
      when: __npu_network_plan.changes | default(false)
