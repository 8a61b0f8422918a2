---
namespace: npuops
name: ascend
version: 0.3.0
readme: README.md
description: Provision and verify Kubernetes nodes with Huawei Ascend NPUs and Kunpeng KAE engines. Not affiliated with Huawei.
authors:
  - npuops.ascend contributors
license:
  - GPL-3.0-or-later
tags: [linux, infrastructure, kubernetes, containerd, ascend, npu]
repository: https://github.com/npuops/ascend
dependencies: {}
build_ignore:
  - .*
  - "*.tar.gz"
  - "*/__pycache__"
  - Makefile
  - ascend-report
  - demo-report
  - dist
  - extensions
  - pyproject.toml
  - tests
  - tools
