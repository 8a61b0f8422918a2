---
- name: Check the cluster, probe with a Pod, and write the report # noqa: run-once[task]
  npuops.ascend._fleet_report:
    kubeconfig_optional: "{{ __ascend_kubeconfig_optional | default(false) }}"
  run_once: true
  register: __npu_verify_report
  tags: verify

- name: Fail the nodes that did not pass, and then show the summary
  block:
    # With --tags there may be no report, and an error that was left to it must still fail its host.
    - name: Fail each node that did not pass # noqa: run-once[task]
      npuops.ascend._node_verdict:
      when: __npu_verify_report.any_failed | default(true)
      # Ansible forks even to skip a task, so a sound fleet skips it once and not once for each host.
      run_once: "{{ not __npu_verify_report.any_failed | default(true) }}"
      tags: always
  always:
    - name: Show the summary # noqa: run-once[task]
      npuops.ascend._show_summary:
        playbook: "{{ __ascend_playbook | default('npu_verify') }}"
        lines: "{{ __npu_verify_report.summary }}"
      run_once: true
      tags: verify
