---
- name: Deploy ascend-docker-runtime
  npuops.ascend.role_step:
    step: runtime
  register: __npu_runtime_result

- name: Register the handler in containerd
  npuops.ascend.role_step:
    step: handler
  throttle: "{{ npu_runtime_restart_batch | int(1) }}"
  when: __npu_runtime_result.handler_needed | default(false)
