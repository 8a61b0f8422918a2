bugfixes:
  - npu_reset, repair - a good reset of chips that have addresses is no longer reported as failed. The chips' settings are read back after their recovery.
  - check mode, verify, fabric and collect leave ``/etc/hccn.conf`` as it was, although the vendor's TLS query writes to it. Lines that the tool writes by itself no longer keep the addresses from being put back after an install.
  - npu_network - a chip with no certificate counts as having TLS off, so ``npu_network_tls=false`` works on it.
  - verify, fabric - name a chip with no certificate among chips that use TLS, and a certificate that has expired or expires soon (``network.certificate``).
  - verify, fabric - name a missing optical module, and a gateway or netdetect address that does not answer. A question that a chip does not answer is no longer taken for a missing setting.
  - fabric - the bandwidth test runs over IPv6. An HCCS ping waits while the device is occupied, and one that cannot be sent gives the tool's reason.
  - verify, fabric, rank_table - an A3 is in a super pod if its server index says so. Lone servers with the pod id 0 no longer fail, and a pod whose id is not set gets a warning.
  - npu_network - PFC on too many priorities, a subnet that the driver reserves, and IPv6 on an Atlas 9000 A3 are refused before any change. An Atlas 300I A2 is known to have no port, and the 950's network is called not supported.
  - npu_network - a 910 server gets one gateway for each group of four chips, which is all that it can keep, so ``site`` converges there.
