"""The KAE set-up that the inventory wants, which a node stores to restore it at boot."""

from __future__ import annotations

from dataclasses import dataclass, field

from .._system.records import Record


@dataclass(frozen=True)
class EngineSpec:
    parameters: dict[str, str] = field(default_factory=dict)
    # None leaves each of these as it is.
    vfs: int | None = None
    vf_qos: int | None = None
    pf_qos: int | None = None


@dataclass(frozen=True)
class KaeSpec:
    engines: dict[str, EngineSpec]
    # By PCI address. These win over their engine's values.
    qos: dict[str, int]
    plugin_owns_vfs: bool

    def of(self, engine: str) -> EngineSpec:
        return self.engines.get(engine, EngineSpec())


@dataclass(frozen=True)
class KaeRecord:
    wanted: KaeSpec
    # The checksum of the boot program.
    program: str


RECORD = Record("kae", KaeRecord)
