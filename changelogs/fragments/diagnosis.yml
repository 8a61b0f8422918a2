---
bugfixes:
  - docker_runtime - an insecure registry that Docker spells in another way, such as ``127.0.0.1/8``, is no longer taken for a pending change.
  - docker_runtime, npu_verify - a ``daemon.json`` that has a key twice is read as Docker reads it, and no longer fails ``verify``.
