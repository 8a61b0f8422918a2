---
- name: Check the node, and leave any trouble to the report
  tags: verify
  block:
    - name: Check the chips, their ports, the driver, the runtime and the handler
      npuops.ascend._node_check:
        roles: [npu_network, npu_verify]
      ignore_unreachable: true
  rescue:
    - name: Carry on to the report
      npuops.ascend._failure_record:

- name: Check the cluster and report
  ansible.builtin.import_tasks: report.yml
