---
argument_specs:
  main:
    short_description: Detect, install or stage the Ascend driver
    description:
      - Detects the Ascend driver on a node. On a bare node, it installs the vendor's package or stages a precompiled bundle.
      - It never replaces a driver that is running. The C(upgrade) playbook does that.
    options:
      npu_driver_mode:
        description: auto keeps a node's mode; on a bare node it takes a matching bundle, or else the installer.
        type: str
        choices:
          - auto
          - preinstalled
          - os_managed
          - precompiled
        default: auto
      npu_driver_version:
        description: The driver that nodes should have. It may be left out while the packages folder has only one.
        type: str
      npu_driver_min_version:
        description: The oldest driver that is accepted. Finding Pods by device needs 23.0.
        type: str
        default: "23.0"
      npu_driver_firmware_version:
        description: The firmware to flash with a first install or an upgrade. By default none is.
        type: str
      npu_driver_mcu_version:
        description: The firmware that the cards' MCUs should have. Only an upgrade flashes it. By default it is not looked at.
        type: str
      npu_driver_mcu_wait:
        description: Seconds for which an MCU is left alone after its new firmware is activated. The vendor asks for 120.
        type: int
        default: 120
      npu_driver_user:
        description: The account that owns the device nodes. It is created if missing.
        type: str
        default: HwHiAiUser
      npu_driver_group:
        description: Its group.
        type: str
        default: HwHiAiUser
      npu_driver_uid:
        description: A fixed uid for a new account. An existing one is never renumbered.
        type: int
      npu_driver_gid:
        description: A fixed gid for a new group.
        type: int
      npu_driver_install_for_all:
        description: Let every user open the device nodes (mode 666, not 660).
        type: bool
        default: false
      npu_driver_extra_packages:
        description: OS packages to install with the build tools, such as dkms.
        type: list
        elements: str
        default: []
      npu_driver_url:
        description: A mirror's address of the driver package. The bastion downloads it, once.
        type: str
      npu_driver_checksum:
        description: The SHA-256 of that download.
        type: str
      npu_driver_ca_file:
        description: The vendor's root certificate. With it, only a .zip whose signature verifies is installed.
        type: path
      npu_driver_reboot_batch:
        description: How many nodes may reboot at once.
        type: int
        default: 1
      npu_driver_chip_wait:
        description: Seconds that the chips get to start after the driver has loaded, at an install and at each boot.
          Every playbook waits this long for chips that are still booting.
        type: int
        default: 600
      npu_driver_vnpu_guest:
        description: The node is a virtual machine with a slice of a chip, and needs a guest's modules. A 910B's virtual
          function is known by its PCI id without this.
        type: bool
        default: false
      ascend_packages_dir:
        description: The bastion's folder of vendor packages, bundles, OS packages (os/) and image archives (images/).
        type: path
      ascend_allow_reboot:
        description: Reboot a node when its driver or firmware needs that.
        type: bool
        default: false
      ascend_allow_eviction:
        description: Evict a node's Pods for a reboot by site, honouring disruption budgets.
        type: bool
        default: false
      ascend_allow_data_loss:
        description: Let an eviction take a Pod that has no controller, or that has an emptyDir on disk or an ephemeral volume.
        type: bool
        default: false
      ascend_assume_idle:
        description: The one host that counts as idle where its use cannot be found out. Work that is found still counts.
        type: str
      ascend_eviction_timeout:
        description: Seconds to wait for evicted Pods to go.
        type: int
        default: 300
      ascend_kubernetes:
        description: False says that the host belongs to no cluster. It is never guessed.
        type: bool
        default: true
      ascend_ignore_containers:
        description: Containers outside Kubernetes that do not make their host busy, such as a monitor; names, or patterns with *.
        type: list
        elements: str
        default: []
      ascend_kubeconfig:
        description: The kubeconfig on the bastion. By default KUBECONFIG, then AWX's K8S_AUTH_ variables, then ~/.kube/config.
        type: path
      ascend_context:
        description: The kubeconfig's context. By default, the current one.
        type: str
      ascend_node_name:
        description: This host's Node object. By default it is found by boot id.
        type: str
