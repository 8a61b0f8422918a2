---
- name: Check the node, and leave any trouble to the report
  block:
    - name: Check the node
      npuops.ascend.role_step:
        step: check
        roles: [npu_verify]
      ignore_unreachable: true
  rescue:
    - name: Carry on to the report
      ansible.builtin.meta: noop

- name: Check the cluster and report
  ansible.builtin.import_tasks: report.yml
