"""As much of an API server as claims use: versions, merge patches, selectors, and who set a cordon."""

import itertools
import json
import urllib.parse

from support.merge_patch import merge

CORDON_FIELD = {"f:spec": {"f:unschedulable": {}}}


def _matches(found, query):
    values = {"metadata.name": found["metadata"]["name"], "spec.nodeName": found.get("spec", {}).get("nodeName", "")}
    for term in query.get("fieldSelector", "").split(","):
        key, _, wanted = term.partition("=")
        if key in values and values[key] != wanted:
            return False
    label, _, rest = query.get("labelSelector", "").partition(",")
    value = found["metadata"].get("labels", {}).get(label)
    return not label or (value is not None and value not in rest.partition("(")[2].rstrip(")").split(","))


class Api:
    def __init__(self):
        self.objects = {}
        self._versions = itertools.count(1)

    def of(self, plural):
        return self.objects.setdefault(plural, {})

    def put(self, plural, body):
        version = str(next(self._versions))
        body["metadata"].setdefault("uid", f"uid-{version}")
        body["metadata"]["resourceVersion"] = version
        self.of(plural)[body["metadata"]["name"]] = body
        return body

    def patch(self, plural, name, patch, manager):
        found = self.of(plural)[name]
        was_cordoned = found.get("spec", {}).get("unschedulable")
        merge(found, patch)
        if (is_cordoned := found.get("spec", {}).get("unschedulable")) != was_cordoned:
            found["metadata"]["managedFields"] = [{"manager": manager, "fieldsV1": CORDON_FIELD}] * bool(is_cordoned)
        return self.put(plural, found)

    def answer(self, method, url, body, content_type):
        """Return the status and the body. Names are unique over all namespaces here."""
        path, _, query = url.partition("?")
        query = dict(urllib.parse.parse_qsl(query))
        parts = path.split("/")[4 if path.startswith("/apis/") else 3 :]
        if not parts:
            # It has no group of another program, such as Volcano's.
            return 404, {}
        plural, name, *rest = [*(parts[2:] if parts[0] == "namespaces" else parts), ""]
        body = json.loads(json.dumps(body))
        is_trial = "dryRun" in query or "dryRun" in (body or {})
        found = self.of(plural).get(name)
        if method == "GET" and not name:
            return 200, {"metadata": {}, "items": [item for item in self.of(plural).values() if _matches(item, query)]}
        if method == "POST" and not name:
            if body["metadata"].get("name") in self.of(plural):
                return 409, {"reason": "AlreadyExists"}
            return 201, body if is_trial else self.put(plural, body | {"status": {"phase": "Pending"}})
        if found is None:
            return (201, self.put(plural, body)) if "apply" in content_type else (404, {})
        if method == "GET" or is_trial:
            return 200, found
        if method == "PATCH":
            if body.get("metadata", {}).get("resourceVersion") not in (None, found["metadata"]["resourceVersion"]):
                return 409, {"reason": "Conflict"}
            return 200, self.patch(plural, name, body, query["fieldManager"])
        options = body["deleteOptions"] if "eviction" in rest else body
        if options["preconditions"]["uid"] != found["metadata"]["uid"]:
            return 409, {"reason": "Conflict"}
        return 200, self.of(plural).pop(name)
