"""The types of the variables that the NPU roles and the playbooks share. Another role lists its own in its folder."""

from __future__ import annotations

from ...module_utils._engine.choice import EnginePreference
from .._data import Json
from .variables import Variables


class Settings(Variables):
    ascend_accept_required: bool | None
    ascend_after_tasks: str
    ascend_allow_data_loss: bool
    ascend_allow_eviction: bool
    ascend_allow_reboot: bool
    ascend_allow_reset: bool
    ascend_assume_idle: str
    ascend_before_tasks: str
    ascend_bundle_family: str
    ascend_bundle_tree: str
    ascend_context: str
    ascend_device: str
    ascend_evict: bool
    ascend_eviction_timeout: int
    ascend_evidence_max_mb: int
    ascend_evidence_vendor_logs: bool
    ascend_evidence_vendor_max_mb: int
    ascend_forget_nodes: list[str]
    ascend_ignore_containers: list[str]
    ascend_history_runs: int
    ascend_image_pull_secrets: list[str]
    ascend_kubeconfig: str
    ascend_kubernetes: bool
    ascend_maintain_afresh: bool
    ascend_maintain_reboot: bool
    ascend_maintain_tasks: str
    ascend_maintain_upgrade: bool
    ascend_namespace: str
    ascend_node: str
    ascend_node_name: str
    ascend_own_variables: list[str]
    ascend_packages_dir: str
    ascend_pod: str
    ascend_quarantine_open: bool
    ascend_reason: str
    ascend_repair_insist: bool
    ascend_repair_memory_days: int
    ascend_report_dir: str
    ascend_runtime_class: str
    ascend_tolerations: list[Json]
    ascend_upgrade_abandon: bool
    ascend_upgrade_allow_deferred: bool
    ascend_upgrade_evict: bool
    ascend_upgrade_max_unavailable: str
    ascend_upgrade_quarantined: bool
    ascend_upgrade_reserve: bool
    ascend_upgrade_wait: int
    ascend_upgrade_without_rollback: bool

    npu_driver_ca_file: str
    npu_driver_checksum: str
    npu_driver_chip_wait: int
    npu_driver_extra_packages: list[str]
    npu_driver_firmware_version: str
    npu_driver_gid: int | None
    npu_driver_group: str
    npu_driver_install_for_all: bool
    npu_driver_mcu_version: str
    npu_driver_mcu_wait: int
    npu_driver_min_version: str
    npu_driver_mode: str
    npu_driver_reboot_batch: int
    npu_driver_uid: int | None
    npu_driver_url: str
    npu_driver_user: str
    npu_driver_version: str
    npu_driver_vnpu_guest: bool

    npu_runtime_accept_eula: bool
    npu_runtime_default: bool
    npu_runtime_dir: str
    npu_runtime_engine: str
    npu_runtime_extra_mounts: list[str]
    npu_runtime_force_restart: bool
    npu_runtime_restart_batch: int
    npu_runtime_version: str

    npu_cluster_admission: str
    npu_cluster_device_plugin_image: str
    npu_cluster_device_plugin_version: str
    npu_cluster_device_plugin_volcano: bool
    npu_sharing_hami: bool
    npu_cluster_exporter_allow_open: bool
    npu_cluster_exporter_image: str
    npu_cluster_exporter_scrapers: list[str]
    npu_cluster_guard: bool | None
    npu_cluster_guard_exempt_namespaces: list[str]
    npu_cluster_prune_quotas: bool
    npu_cluster_quotas: list[Json]
    npu_cluster_replace_runtime_class: bool
    npu_cluster_webhook_image: str

    npu_verify_cann_drivers: list[Json]
    npu_verify_chips: int | None
    npu_verify_network: bool
    npu_verify_plugin_wait: int
    npu_verify_probe_again: bool
    npu_verify_probe_image: str
    npu_verify_probe_namespace: str
    npu_verify_probe_scheduler: str
    npu_verify_probe_timeout: int
    npu_verify_timeout: int

    @property
    def host_name(self) -> str:
        """The host whose variables these are."""
        return str(self._lookup("inventory_hostname") or "")

    @property
    def engine_preference(self) -> EnginePreference:
        return EnginePreference(self.npu_runtime_engine, self.ascend_kubernetes)

    def with_overrides(self, **overrides: str) -> Settings:
        """Return a copy in which these variables have other values."""
        return Settings(lambda name: overrides[name] if name in overrides else self._lookup(name))
