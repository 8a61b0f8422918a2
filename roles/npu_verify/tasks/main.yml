---
- name: Check the node, and leave any error to the report
  tags: verify
  block:
    - name: Check the chips, their ports, the driver, the runtime and the handler
      npuops.ascend._node_check:
        roles: [npu_network, npu_sharing, npu_verify]
      ignore_unreachable: true
  rescue:
    - name: Record the node's error for the report
      npuops.ascend._failure_record:

- name: Report, and give each host its result even if it fails
  block:
    - name: Check the cluster and report
      ansible.builtin.import_tasks: report.yml
  always:
    - name: Set npu_verify_result
      npuops.ascend._verify_result:
      register: npu_verify_result
      tags: verify
