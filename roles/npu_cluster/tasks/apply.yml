---
- name: Find out what differs in the cluster # noqa: run-once[task]
  npuops.ascend._cluster_plan:
    kubeconfig_optional: "{{ __ascend_kubeconfig_optional | default(false) }}"
  run_once: true
  register: __npu_cluster_plan

- name: Apply what differs # noqa: run-once[task]
  run_once: true
  when: __npu_cluster_plan.parts | length > 0
  block:
    - name: Apply the labels, RuntimeClass, device plugin, exporter, admission and quotas that differ
      npuops.ascend._cluster_apply:
        part: "{{ __npu_cluster_part.name }}"
      loop: "{{ __npu_cluster_plan.parts }}"
      loop_control:
        loop_var: __npu_cluster_part
        label: "{{ __npu_cluster_part.description }}"

    - name: Fail if the device plugin, admission or a quota was refused
      npuops.ascend._cluster_verdict:
