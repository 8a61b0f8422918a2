---
- name: Make Docker wait for the chips at boot
  npuops.ascend._docker_chip_wait:
  when: __npu_runtime_todo.chip_wait

- name: Deploy ascend-docker-runtime and its mount list
  npuops.ascend._runtime_install:
  register: __npu_runtime_files
  when: __npu_runtime_todo.deploy

- name: Register the handler in containerd
  npuops.ascend.containerd_handler:
    name: "{{ ascend_runtime_class | default('', true) | trim or 'ascend' }}"
    binary: "{{ __npu_runtime_files.binary }}"
    default: "{{ npu_runtime_default | default('', true) | trim or false }}"
    force_restart: "{{ npu_runtime_force_restart | default('', true) | trim or false }}"
  throttle: "{{ npu_runtime_restart_batch | int(1) }}"
  when: __npu_runtime_files.engine_to_configure | default('') == 'containerd'

- name: Register the runtime with Docker
  npuops.ascend.docker_runtime:
    name: "{{ ascend_runtime_class | default('', true) | trim or 'ascend' }}"
    binary: "{{ __npu_runtime_files.binary }}"
    default: "{{ npu_runtime_default | default('', true) | trim or false }}"
    force_reload: "{{ npu_runtime_force_restart | default('', true) | trim or false }}"
  when: __npu_runtime_files.engine_to_configure | default('') == 'docker'

- name: Record the chips, so that one that goes missing is noticed
  npuops.ascend._chips_record:
  when: __npu_runtime_todo.record_chips

- name: Import the image archives
  npuops.ascend._image_import:
  when: __npu_runtime_todo.images
