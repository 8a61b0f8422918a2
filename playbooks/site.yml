---
- name: Converge the nodes and their cluster, then verify
  # Ansible warns of a group that the inventory lacks, and ends a run with no hosts as a success. localhost is refused.
  # ascend_nodes come first, since the first host's variables are those of the cluster.
  hosts: "{{ (['ascend_nodes'] if groups.ascend_nodes | default([]) else []) + (['kae_nodes'] if groups.kae_nodes | default([]) else []) or 'localhost' }}"
  strategy: linear
  gather_facts: false
  become: true
  # An unreachable node goes into the report as unknown, and fails the run at the end.
  ignore_unreachable: true
  vars:
    # This is how site is asked to do the nodes' side alone.
    __ascend_kubeconfig_optional: "{{ 'cluster' in ansible_skip_tags }}"
    __ascend_playbook: site
  tasks:
    - name: Converge each node
      block:
        - name: Inspect the node, plan its roles, and check it if nothing is to change
          npuops.ascend._node_plan:
          register: __ascend_plan
          tags: always

        # Even a skipped task costs time for each host, so a converged one gets none of these.
        - name: Carry out the plan
          ansible.builtin.include_tasks: tasks/change_node.yml
          when: __ascend_plan.changes | default(false)
          tags: always
      rescue:
        - name: Leave the node's error to the report
          npuops.ascend._failure_record:
          tags: always

    - name: Converge the cluster
      tags: cluster
      block:
        - name: Cluster
          ansible.builtin.import_role:
            name: npuops.ascend.npu_cluster
            tasks_from: apply
      rescue:
        - name: Leave the cluster's error to the report # noqa: run-once[task]
          npuops.ascend._failure_record:
            cluster: true
          run_once: true

    - name: Give the nodes' roles what they need in the cluster
      block:
        - name: Apply the other roles' objects, such as KAE's device plugin # noqa: run-once[task]
          npuops.ascend._cluster_objects:
            kubeconfig_optional: "{{ __ascend_kubeconfig_optional }}"
          run_once: true
          tags: always
      rescue:
        - name: Leave their error to the report # noqa: run-once[task]
          npuops.ascend._failure_record:
            cluster: true
          run_once: true
          tags: always

    - name: Report
      ansible.builtin.import_role:
        name: npuops.ascend.npu_verify
        tasks_from: report
