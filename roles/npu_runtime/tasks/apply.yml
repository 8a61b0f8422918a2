---
- name: Make Docker wait for the chips at boot
  npuops.ascend._docker_chip_wait:
  when: __npu_runtime_todo.chip_wait

- name: Deploy ascend-docker-runtime and its mount list
  npuops.ascend._runtime_install:
  when: __npu_runtime_todo.deploy

- name: Register the handler in the container engine
  npuops.ascend._runtime_register:
  throttle: "{{ npu_runtime_restart_batch | int(1) }}"
  when: __npu_runtime_todo.handler

- name: Record the chips, so that one that goes missing is noticed
  npuops.ascend._chips_record:
  when: __npu_runtime_todo.record_chips

- name: Import the image archives
  npuops.ascend._image_import:
  when: __npu_runtime_todo.images
