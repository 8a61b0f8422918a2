---
argument_specs:
  main:
    short_description: Install CANN and the vendor's toolbox on the host
    description:
      - Installs CANN's toolkit and ops, and the toolbox that has ascend-dmi, from the packages folder.
      - A version that is in use is not replaced.
    options:
      npu_cann_version:
        description: The version of the toolkit and the ops, as in the packages' names. Without it, neither is installed.
        type: str
        default: ""
      npu_cann_toolbox_version:
        description: The version of the toolbox. Without it, the toolbox is not installed.
        type: str
        default: ""
      npu_cann_accept_eula:
        description: Accept Huawei's licence agreement for these packages. Nothing is installed without it.
        type: bool
        default: false
      ascend_packages_dir:
        description: The bastion's folder of vendor packages, bundles, OS packages (os/) and image archives (images/).
        type: path
