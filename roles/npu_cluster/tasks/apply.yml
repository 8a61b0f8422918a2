---
- name: Find out what differs in the cluster # noqa: run-once[task]
  npuops.ascend._cluster_plan:
    kubeconfig_optional: "{{ __ascend_kubeconfig_optional | default(false) }}"
  run_once: true
  register: __npu_cluster_plan

- name: Apply what differs # noqa: run-once[task]
  run_once: true
  when: __npu_cluster_plan.changes
  block:
    - name: Label the Nodes that serve the handler
      npuops.ascend._node_labels:
      when: __npu_cluster_plan.todo.labels

    - name: Apply the RuntimeClass
      npuops.ascend.runtime_class:
        name: "{{ ascend_runtime_class | default('', true) | trim or 'ascend' }}"
        replace: "{{ npu_cluster_replace_runtime_class | default('', true) | trim or false }}"
        kubeconfig: "{{ ascend_kubeconfig | default('', true) | trim }}"
        context: "{{ ascend_context | default('', true) | trim }}"
      when: __npu_cluster_plan.todo.runtime_class

    - name: Deploy the device plugin
      npuops.ascend._device_plugin:
      when: __npu_cluster_plan.todo.device_plugin

    - name: Deploy npu-exporter
      npuops.ascend._npu_exporter:
      when: __npu_cluster_plan.todo.exporter

    - name: Give NPU Pods the RuntimeClass by admission
      npuops.ascend._pod_admission:
      when: __npu_cluster_plan.todo.admission

    - name: Apply the quotas
      npuops.ascend.npu_quota:
        namespace: "{{ item.namespace }}"
        requests: "{{ item.requests }}"
        prunable: true
        kubeconfig: "{{ ascend_kubeconfig | default('', true) | trim }}"
        context: "{{ ascend_context | default('', true) | trim }}"
      loop: "{{ __npu_cluster_plan.todo.quotas }}"

    - name: Remove the quotas that the inventory no longer lists
      npuops.ascend._quota_prune:
      when: __npu_cluster_plan.todo.prune_quotas

    - name: Fail if the device plugin, admission or a quota was refused
      npuops.ascend._cluster_verdict:
