---
- name: Converge the chips' sharing
  tags: sharing
  block:
    - name: Read the chips and plan their changes
      npuops.ascend._node_plan:
        roles: [npu_sharing]
      register: __npu_sharing_plan

    - name: Carry out the plan
      ansible.builtin.include_tasks: apply.yml
      vars:
        __npu_sharing_todo: "{{ __npu_sharing_plan.sharing }}"
      when: __npu_sharing_plan.changes | default(false)
