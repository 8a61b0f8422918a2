---
- name: Split and share the chips
  npuops.ascend._sharing_apply:
  when: __npu_sharing_todo.set_up
