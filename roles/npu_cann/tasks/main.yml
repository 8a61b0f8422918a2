---
- name: Converge CANN and the toolbox
  tags: cann
  block:
    - name: Read their versions and plan the installs
      npuops.ascend._node_plan:
        roles: [npu_cann]
      register: __npu_cann_plan

    - name: Carry out the plan
      ansible.builtin.include_tasks: apply.yml
      vars:
        __npu_cann_todo: "{{ __npu_cann_plan.cann }}"
      when: __npu_cann_plan.changes | default(false)
