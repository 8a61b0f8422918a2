"""report.html in a real browser, which has no network."""

import re
from dataclasses import replace

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.check import PASS
from ansible_collections.npuops.ascend.plugins.plugin_utils._report import page as report_page
from lab import host
from support.reports import report

FLEET_REPORT = report(1000)


@pytest.fixture
def browse(tmp_path):
    host.install("chromium")
    (tmp_path / "report.html").write_text(report_page.render(FLEET_REPORT))
    browser = ("chromium", "--headless", "--no-sandbox", "--disable-gpu", f"--user-data-dir={tmp_path}/profile")
    options = ("--allow-file-access-from-files", "--dump-dom")
    return lambda page: host.run("unshare", "--net", *browser, *options, f"{tmp_path.as_uri()}/{page}", timeout=120)


def shown(document):
    return re.findall(r'class="node"><b>(.*?)</b>', document)


def test_a_thousand_nodes_open_on_what_is_wrong_and_hostile_text_stays_text(browse):
    document = browse("report.html")
    assert "<title>Ascend fleet: 996 of 1000 nodes pass</title>" in document
    assert re.findall(r"<(script|img|link)\b", document) == ["script"]
    assert "&lt;script&gt;document.title='owned'&lt;/script&gt;&lt;img src=x&gt; {{ 7*7 }}" in document
    unfolded, _, folded = document.partition('<details id="sound">')
    assert (shown(unfolded), len(shown(folded))) == (["npu-017", "npu-031", "npu-364", "npu-697"], 996)
    assert len(re.findall(r"<[bu]\b[^>]*></[bu]>", document)) == 8000


def test_a_node_is_found_by_name_serial_number_or_job_and_fits_a_phone(browse, tmp_path):
    (tmp_path / "phone.html").write_text("""<iframe width=360 src=report.html></iframe><script>
    onload = () => {
      const page = frames[0].document, box = page.querySelector("input");
      document.body.textContent = ["NPU-500", "10p0742003", "worker-999"].map((text) => {
        box.value = text;
        box.dispatchEvent(new Event("input"));
        const rows = [...page.querySelectorAll(".node")].filter((row) => row.checkVisibility());
        return rows.map((row) => row.firstChild.textContent);
      }) + ` overflow ${page.documentElement.scrollWidth - page.documentElement.clientWidth}`;
    };</script>""")
    assert "<body>npu-500,npu-742,npu-999 overflow 0</body>" in browse("phone.html")


def test_a_sound_fleet_of_a_thousand_takes_less_than_a_megabyte():
    sound = dict.fromkeys(FLEET_REPORT.nodes, FLEET_REPORT.nodes["npu-999"])
    assert {entry.status for entry in sound.values()} == {PASS}
    assert len(report_page.render(replace(FLEET_REPORT, nodes=sound)).encode()) < 1_000_000
