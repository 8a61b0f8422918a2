---
- name: Converge the runtime
  tags: runtime
  block:
    - name: Inspect the node and plan the runtime
      npuops.ascend._node_plan:
        roles: [npu_runtime]
      register: __npu_runtime_plan

    - name: Carry out the plan
      ansible.builtin.include_tasks: apply.yml
      vars:
        __npu_runtime_todo: "{{ __npu_runtime_plan.runtime }}"
      when: __npu_runtime_plan.changes | default(false)
