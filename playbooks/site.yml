---
- name: Converge Ascend nodes and their cluster, then verify
  hosts: ascend_nodes
  gather_facts: false
  become: true
  # An unreachable node goes into the report as unknown, and fails the run at the end.
  ignore_unreachable: true
  tasks:
    - name: Converge each node
      block:
        - name: Inspect the node and check the plan
          npuops.ascend.role_step:
            step: plan
            roles: [npu_driver, npu_runtime, npu_cluster, npu_verify]
            playbook: site

        - name: Driver
          ansible.builtin.import_role:
            name: npuops.ascend.npu_driver
            tasks_from: apply

        - name: Runtime
          ansible.builtin.import_role:
            name: npuops.ascend.npu_runtime
            tasks_from: apply

        - name: Check the node
          npuops.ascend.role_step:
            step: verify
      rescue:
        - name: Leave the node's error to the report
          ansible.builtin.meta: noop

    - name: Converge the cluster
      block:
        - name: Cluster
          ansible.builtin.import_role:
            name: npuops.ascend.npu_cluster
            tasks_from: apply
      rescue:
        - name: Leave the cluster's error to the report
          ansible.builtin.meta: noop

    - name: Report
      ansible.builtin.import_role:
        name: npuops.ascend.npu_verify
        tasks_from: report
