---
- name: Test some of the pairs
  block:
    - name: Start the receivers
      npuops.ascend._fleet_fabric:
        phase: receive
        pass: "{{ __ascend_pass }}"

    - name: Send the test traffic
      npuops.ascend._fleet_fabric:
        phase: send
        pass: "{{ __ascend_pass }}"
  always:
    - name: Reset the receivers
      npuops.ascend._fleet_fabric:
        phase: reset
