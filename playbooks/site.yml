---
- name: Converge the nodes and their cluster, then verify
  # Only groups that have hosts are named, because Ansible warns of a missing one. With neither group, the play runs on
  # localhost and fails there, because Ansible ends a run with no hosts as a success.
  # ascend_nodes come first, since the first host's variables are those of the cluster.
  hosts: "{{ (['ascend_nodes'] if groups.ascend_nodes | default([]) else []) + (['kae_nodes'] if groups.kae_nodes | default([]) else []) or 'localhost' }}"
  strategy: linear
  gather_facts: false
  become: true
  # An unreachable node goes into the report as unknown, and fails the run at the end.
  ignore_unreachable: true
  vars:
    # With --skip-tags cluster, site sets up only the nodes, and needs no kubeconfig.
    __ascend_kubeconfig_optional: "{{ 'cluster' in ansible_skip_tags }}"
    __ascend_playbook: site
  tasks:
    - name: Converge each node
      block:
        - name: Inspect the node and plan its changes
          npuops.ascend._node_plan:
          register: __ascend_plan
          tags: always

        # Even a skipped task costs time for each host, so a converged one gets none of these.
        - name: Apply the planned changes
          ansible.builtin.include_tasks: tasks/change_node.yml
          when: __ascend_plan.changes | default(false)
          tags: always
      rescue:
        - name: Record the node's error for the report
          npuops.ascend._failure_record:
          tags: always

    - name: Converge the cluster
      tags: cluster
      block:
        - name: Apply the cluster's objects
          ansible.builtin.import_role:
            name: npuops.ascend.npu_cluster
            tasks_from: apply
      rescue:
        - name: Record the cluster's error for the report # noqa: run-once[task]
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
        - name: Record their error for the report # noqa: run-once[task]
          npuops.ascend._failure_record:
            cluster: true
          run_once: true
          tags: always

    - name: Write the report
      ansible.builtin.import_role:
        name: npuops.ascend.npu_verify
        tasks_from: report
