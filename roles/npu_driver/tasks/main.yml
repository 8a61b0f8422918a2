---
- name: Converge the driver
  tags: driver
  block:
    - name: Inspect the node and plan the driver
      npuops.ascend._node_plan:
        roles: [npu_driver]
      register: __npu_driver_plan

    - name: Carry out the plan
      ansible.builtin.include_tasks: apply.yml
      vars:
        __npu_driver_todo: "{{ __npu_driver_plan.driver }}"
      when: __npu_driver_plan.changes | default(false)
