"""The releases: the files that each made, and its own playbooks for setting a node up."""

import json

from lab.host import CHECKOUT, run

COMMITS = {"0.1.0": "2203ef9", "0.2.0": "0081d2e"}
MADE = CHECKOUT / "tests/released"


def environment(lab, version):
    """For `Bastion.play`, which then runs that release in place of the checkout."""
    collections = lab.folder / f"collections-{version}"
    folder = collections / "ansible_collections/npuops/ascend"
    if not folder.exists():
        folder.mkdir(parents=True)
        archive = collections / "release.tar"
        run("git", "-c", f"safe.directory={CHECKOUT}", "archive", f"--output={archive}", COMMITS[version], cwd=CHECKOUT)
        run("tar", "-C", folder, "-xf", archive, "galaxy.yml", "meta", "playbooks", "plugins", "roles")
    return {"ANSIBLE_COLLECTIONS_PATH": str(collections)}


def _entries(value, key):
    listed = value.values() if key == "nodes" and isinstance(value, dict) else value
    return [entry for entry in listed if isinstance(entry, dict)] if isinstance(value, (list, dict)) else []


def _lost_from(released, data):
    lost = set(released) - set(data)
    for key in set(released) & set(data):
        always = [set(entry) for entry in _entries(released[key], key)]
        for entry in _entries(data[key], key) if always else []:
            lost |= {f"{key}.{inner}" for inner in set.intersection(*always) - set(entry)}
    return lost


def lost_keys(name, data):
    """The keys that a released report has and this one lacks, at its top and in each entry of its lists and nodes."""
    reports = [json.loads(path.read_text()) for path in MADE.glob(f"*/reports/{name}.json")]
    assert reports, f"no release has written {name}.json"
    return {key for released in reports for key in _lost_from(released, data)}
