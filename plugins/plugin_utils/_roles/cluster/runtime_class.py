"""The RuntimeClass. Ours schedules only onto verified nodes; someone else's is checked and never altered."""

from __future__ import annotations

import re

from ....module_utils._base.errors import AscendError
from ..._data import Json
from ..._kube.client import RUNTIME_CLASS, is_ours
from ..._kube.nodes import READY
from ..._kube.objects import Objects
from ..._settings.variables import DNS_LABEL, DNS_LABEL_RULE


def mismatch(found: Json, handler: str) -> AscendError | None:
    """Return the error to report if the class has another handler."""
    if found["handler"] == handler:
        return None
    return AscendError(
        f"RuntimeClass {found['metadata']['name']} has the handler {found['handler']}, not {handler}, and a handler is immutable.",
        "To delete the class and create it anew, set replace (npu_cluster_replace_runtime_class).",
        "The class was left as it is.",
    )


def converge(objects: Objects, name: str, handler: str, present: bool = True, replace: bool = False) -> Json:
    """Create, replace or delete the class. Return the module's result, which says whether the class is ours."""
    if not re.fullmatch(DNS_LABEL, handler) or not re.fullmatch(rf"{DNS_LABEL}(\.{DNS_LABEL})*", name):
        raise AscendError(f"The name {name!r} and the handler {handler!r} must be {DNS_LABEL_RULE}.", "Correct them.")
    found = objects.cluster.get(RUNTIME_CLASS, name)
    foreign = found is not None and not is_ours(found)
    wanted = RUNTIME_CLASS.new(name, handler=handler, scheduling={"nodeSelector": READY})
    if not present:
        if found and foreign:
            objects.host.warn(f"RuntimeClass {name} was made by someone else, so it stays.")
        elif found:
            objects.delete(RUNTIME_CLASS, found)
        return {"managed": not foreign}
    if found and (error := mismatch(found, handler)):
        if not replace:
            raise error
        objects.delete(RUNTIME_CLASS, found)
        foreign = False
        if objects.host.check_mode:
            objects.show(RUNTIME_CLASS, None, wanted)
            return {"managed": True}
    if not foreign:
        objects.ensure(RUNTIME_CLASS, wanted)
    return {"managed": not foreign}
