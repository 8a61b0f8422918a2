---
# Shared by the scenarios. Run one as root, from the checkout: molecule test -s os_managed
prerun: false
ansible:
  cfg:
    defaults:
      collections_path: ${MOLECULE_EPHEMERAL_DIRECTORY}/collections
    ssh_connection:
      pipelining: true
      ssh_args: -o ControlMaster=auto -o ControlPersist=30s -o ServerAliveInterval=2
      # The scenarios' nodes have the same address, so they must not share a connection.
      control_path_dir: ${MOLECULE_EPHEMERAL_DIRECTORY}/ssh
      # testinfra would put it in a folder that all scenarios share. Left empty, the lab's ssh_config decides.
      control_path: ""
  env:
    LC_ALL: C.UTF-8
    # Keeps compiled Python between runs.
    LAB_BYTECODE: ${MOLECULE_EPHEMERAL_DIRECTORY}/bytecode
    PYTHONPATH: ${MOLECULE_PROJECT_DIRECTORY}/tests/lab/files/python
  executor:
    backend: ansible-playbook
    args:
      ansible_playbook:
        - --limit=node,localhost
  playbooks:
    create: ../shared/create.yml
    prepare: ../shared/prepare.yml
    converge: ../shared/converge.yml
    side_effect: ../shared/reboot.yml
    destroy: ../shared/destroy.yml
scenario:
  test_sequence:
    - create
    - prepare
    - converge
    - idempotence
    - side_effect
    - verify ../shared/converged
    - side_effect ../shared/remove.yml
    - verify ../shared/removed
    - converge
    - verify ../shared/converged
    - destroy
verifier:
  name: testinfra
  directory: ../shared/converged
  options:
    ansible-inventory: ${MOLECULE_EPHEMERAL_DIRECTORY}/inventory
    hosts: ansible://node
    sudo: true
    p: no:cacheprovider
