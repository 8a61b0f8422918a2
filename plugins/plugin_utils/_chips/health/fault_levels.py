"""Find a fault code's level, and the remedy that this level asks for. It makes no request itself."""

from __future__ import annotations

from dataclasses import dataclass

from ....module_utils._base.str_enum import StrEnum


class Remedy(StrEnum):
    """What a fault asks for, the mildest first. The values stand in JSON and in the repair history."""

    NOTHING = "nothing"
    # The job must be run again, and the chip needs nothing.
    RERUN = "rerun"
    # Lift the isolation: the chip is healthy, and the device plugin still isolates it.
    FREE = "free"
    RESET = "reset"
    REBOOT = "reboot"
    # Ask the vendor's support: we know of no cure.
    ASK = "ask"
    REPLACE = "replace"


# By the device plugin's names for the levels.
REMEDIES = {
    "NotHandleFault": Remedy.NOTHING,
    "SubHealthFault": Remedy.NOTHING,
    "RestartRequest": Remedy.RERUN,
    "RestartBusiness": Remedy.RERUN,
    "FreeRestartNPU": Remedy.RESET,
    "RestartNPU": Remedy.RESET,
    # A port that stays down gets it too, and that may be a cable.
    "PreSeparateNPU": Remedy.ASK,
    "SeparateNPU": Remedy.REPLACE,
}
OUR_TABLE = {
    "80E18401": ("NotHandleFault", "some rows of its memory have been retired"),
    "81078603": ("NotHandleFault", "its network port went down"),
    "80CB8009": ("RestartRequest", "a vector core had a bus error"),
    "80E01801": ("RestartBusiness", "its memory had an error that could not be corrected"),
    "8C084E00": ("FreeRestartNPU", "a service on the chip has stopped answering"),
    "40F84E00": ("RestartNPU", "the chip has stopped answering its driver"),
    "80E18005": ("RestartNPU", "its memory had a parity error"),
    "80E18402": ("SeparateNPU", "its memory has no spare rows left"),
}
CLUSTER, PLUGIN, OURS, SEVERITY = "the cluster's table", "the device plugin", "our table", "npu-smi's severity"
NO_TABLE = "default, since no table has it"
# The sources above stand in JSON. Messages use these words.
SOURCE_PHRASES = {
    CLUSTER: "from the cluster's fault table",
    PLUGIN: "from the device plugin",
    OURS: "from this collection's list of common codes",
    SEVERITY: "assumed from npu-smi's severity",
    NO_TABLE: "assumed, since no table has this code",
}


@dataclass(frozen=True)
class Rating:
    """A fault code with its level, and the source of that level."""

    code: str
    meaning: str
    level: str
    source: str

    @property
    def remedy(self) -> Remedy:
        # That a code is severe does not say that the part is broken.
        if self.level == "SeparateNPU" and self.source in (SEVERITY, NO_TABLE):
            return Remedy.ASK
        return REMEDIES[self.level]

    def __str__(self) -> str:
        level = f"level {self.level}, {SOURCE_PHRASES[self.source]}"
        return f"code {self.code} ({self.meaning}; {level})" if self.meaning else f"code {self.code} ({level})"


def normalize(code: str) -> str:
    """Return a code in upper case and without 0x. Tables write it in several ways."""
    return code.strip().upper().removeprefix("0X")


def rate(code: str, description: str, health: str, table: dict[str, str], by_plugin: dict[str, str]) -> Rating:
    """Take a code's level from the first source that has one. `description` is npu-smi's text for the code."""
    code = normalize(code)
    ours, meaning = OUR_TABLE.get(code, ("", ""))
    sources = {
        CLUSTER: table.get(code, ""),
        PLUGIN: by_plugin.get(code, ""),
        OURS: ours,
        SEVERITY: "NotHandleFault" if health == "Warning" else "SeparateNPU",
    }
    source = next(source for source, level in sources.items() if level in REMEDIES)
    # The plugin raises a code's level when its fault lasts or repeats.
    order = list(REMEDIES)
    if sources[PLUGIN] in order and source == CLUSTER and order.index(sources[PLUGIN]) > order.index(sources[CLUSTER]):
        source = PLUGIN
    if source == SEVERITY and not health:
        return Rating(code, description, "SeparateNPU", NO_TABLE)
    return Rating(code, meaning or description, sources[source], source)
