---
- name: Install CANN's toolkit and ops, and the toolbox
  npuops.ascend._cann_install:
  when: __npu_cann_todo.install
  register: __npu_cann_install

# With more hosts than forks, the task above only starts each install, so that all of them run at once.
- name: Wait for the install of CANN
  npuops.ascend._cann_install:
  when: __npu_cann_install.goes_on | default(false)
