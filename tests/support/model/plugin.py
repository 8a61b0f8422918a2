"""The lab's device plugin on a model's machine: it judges the chips, and writes its ConfigMap and the Node's offer."""

from lab.vendor import plugin_config_map
from lab.vendor.plugin_health import Judge

VERSIONS = ("7.3.0", "26.1.0")
PERIOD_SECONDS = 2


class Plugin:
    """It runs until the process that started it ends."""

    def __init__(self, fleet, name, version):
        self.fleet, self.node, self.version = fleet, fleet.nodes[name], version
        self.config_map = f"mindx-dl-deviceinfo-{name}"
        self.restart()
        fleet.clock.spawn(self._run, parent=fleet.clock.current)

    def _isolated(self):
        return plugin_config_map.isolated_in(self.fleet.api.of("configmaps").get(self.config_map, {}).get("data", {}))

    def restart(self):
        self.judge, self.boots = Judge(keeps_reasons=self.version != "7.3.0"), self.node.boots
        self.judge.adopt(self._isolated())
        self._report()

    def _report(self):
        self.judge.free(set(self.judge.isolated) - set(self._isolated()))
        self.judge.look({chip: self.node.sick.get(chip, "OK").split() for chip in (0, 1)})
        data = plugin_config_map.data_of(self.judge, "Ascend910", set(), 0)
        if data != self.fleet.api.of("configmaps").get(self.config_map, {}).get("data"):
            self.fleet.api.put("configmaps", {"metadata": {"name": self.config_map}, "data": data})
        self.node.withheld = len(self.judge.withheld)
        self.fleet.reconcile()

    def _run(self):
        while True:
            self.fleet.clock.sleep(PERIOD_SECONDS)
            if self.boots != self.node.boots:
                self.restart()
            self._report()

    def see(self, sick):
        """Give the chips these faults, and let the plugin notice."""
        self.node.sick = sick
        self._report()

    def isolate(self, chip):
        """The chip has the same fault twice, and is well again."""
        for sick in [{chip: "Alarm 80E01801"}, {}] * 2:
            self.see(sick)
