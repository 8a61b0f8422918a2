"""report.html in a real browser, which has no network."""

import re
from urllib.parse import quote

import pytest
from lab import host
from playwright.sync_api import expect, sync_playwright
from support.reports import (
    HOSTILE,
    HOUR,
    LONG_NAME,
    NOW,
    ODD_NAME,
    PASSED,
    REPAIR,
    healthy_fleet,
    page_of,
    serial,
    troubled_fleet,
)

DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 360, "height": 720}, "has_touch": True, "is_mobile": True}
FLEETS = {"small": troubled_fleet(), "large": troubled_fleet(1000), "healthy": healthy_fleet(4)}
WAIT_MS = 20_000
on_both_screens = pytest.mark.parametrize("screen", [DESKTOP, PHONE], ids=["desktop", "phone"])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("pages")
    for name, fleet in FLEETS.items():
        (made / f"{name}.html").write_text(page_of(fleet))
    return made


@pytest.fixture(scope="module")
def browser(folder):
    host.install("chromium")
    offline = folder / "chromium"
    offline.write_text('#!/bin/sh\nexec unshare --net chromium "$@"\n')
    offline.chmod(0o755)
    expect.set_options(timeout=WAIT_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=offline, args=["--disable-gpu"])


@pytest.fixture
def browse(browser, folder):
    """Opens a fleet's page, five hours after it was written. The test fails on any error or further request."""
    contexts, problems = [], []

    def open_page(fleet="small", fragment="", screen=DESKTOP, **options):
        contexts.append(browser.new_context(**screen, **options))
        page, address = contexts[-1].new_page(), (folder / f"{fleet}.html").as_uri()
        page.set_default_timeout(WAIT_MS)
        page.add_init_script(f"Date.now = () => {(NOW + 5 * HOUR) * 1000}")
        page.on("pageerror", problems.append)
        page.on("request", lambda request: request.url.startswith(address) or problems.append(request.url))
        page.goto(address + fragment)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert problems == []


def shown(page):
    return page.evaluate(
        "[...document.querySelectorAll('.node')].filter(row => row.checkVisibility()).map(row => row.id)"
    )


def search(page, text):
    page.locator("input").fill(text)
    return shown(page)


def row(page, name):
    return page.locator(f".node[id='{name}']")


def block(page, name):
    return page.locator(f'.map a[href="#{name}"]')


def overflow(page):
    return page.evaluate("document.documentElement.scrollWidth") - page.viewport_size["width"]


def test_a_block_leads_to_the_nodes_checks_with_the_cause_and_the_fix(browse):
    page = browse()
    block(page, "npu-2").click()
    assert shown(page) == ["npu-2"]
    finding = row(page, "npu-2").locator(".finding.fail")
    expect(finding).to_be_in_viewport()
    assert "80E01801" in finding.inner_text()
    assert finding.locator("code").inner_text() == REPAIR.strip("`")
    assert set(row(page, "npu-2").locator(".passed li").all_inner_texts()) == set(PASSED) - {"chips.health"}


def test_the_address_follows_the_screen_and_each_row_has_a_link(browse):
    page = browse()
    block(page, "npu-2").click()
    search(page, "npu-13")
    page.reload()
    assert shown(page) == ["npu-13"]
    search(page, "npu-")
    row(page, "npu-14").locator("summary a").click()
    assert (page.url.partition("#")[2], shown(page)) == ("npu-14", ["npu-14"])
    assert shown(browse(fragment="#" + quote(ODD_NAME))) == [ODD_NAME]


@on_both_screens
def test_the_first_screen_has_the_fault_its_serial_number_and_a_link_to_its_node(browse, screen):
    page = browse("large", screen=screen)
    cause = page.locator(".cause").first
    expect(cause.get_by_text(serial(2, 2))).to_be_in_viewport()
    cause.locator('a[href="#npu-2"]').click()
    assert shown(page) == ["npu-2"]


def test_the_keyboard_reaches_the_search_first_and_the_map_is_one_stop(browse):
    page = browse()
    page.keyboard.press("Tab")
    expect(page.locator("input")).to_be_focused()
    block(page, "npu-1").focus()
    page.keyboard.press("ArrowDown")
    assert page.locator(":focus").bounding_box()["y"] > block(page, "npu-1").bounding_box()["y"]
    for key in ("Home", "ArrowRight", "ArrowRight", "ArrowLeft", "Tab"):
        page.keyboard.press(key)
    assert page.locator(".map :focus").count() == 0
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    assert shown(page) == ["npu-2"]
    expect(row(page, "npu-2").locator("summary")).to_be_focused()
    page.go_back()
    expect(block(page, "npu-2")).to_be_focused()
    expect(block(page, "npu-2")).to_be_in_viewport()
    page.keyboard.press("/")
    page.keyboard.type("npu-13")
    assert shown(page) == ["npu-13"]
    page.keyboard.press("Escape")
    expect(page.locator(".overview")).to_be_visible()


@pytest.mark.parametrize("has_clipboard_api", [True, False], ids=["file", "plain HTTP"])
def test_one_action_copies_a_command(browse, has_clipboard_api):
    page = browse()
    if not has_clipboard_api:
        page.evaluate("delete Navigator.prototype.clipboard")
    cause = page.locator(".cause").first
    assert "`" not in cause.inner_text()
    page.locator("input").fill("old")
    page.keyboard.press("Control+A")
    page.keyboard.press("Control+X")
    cause.locator("button").press("Enter")
    expect(cause.locator("button.copied")).to_be_visible()
    page.locator("input").press("Control+V")
    expect(page.locator("input")).to_have_value(REPAIR.strip("`"))


def test_the_same_block_works_again_after_a_search(browse):
    page = browse()
    block(page, "npu-2").click()
    search(page, "npu-3")
    page.locator(".search button").click()
    block(page, "npu-2").click()
    assert shown(page) == ["npu-2"]


def test_a_card_has_its_chips_and_its_serial_number_in_one_row(browse):
    cards = row(browse(fragment="#npu-2"), "npu-2").locator("tr:has(td)")
    assert [re.findall(r"\d+", text) for text in cards.locator("td:first-child").all_inner_texts()] == [
        [str(2 * card), str(2 * card + 1)] for card in range(8)
    ]
    assert serial(2, 2) in cards.filter(has=cards.page.locator(".fail")).inner_text()


@on_both_screens
def test_the_search_box_stays_at_hand_and_its_result_is_in_view(browse, screen):
    page = browse("large", screen=screen)
    expect(page.locator("input")).to_be_in_viewport()
    block(page, "npu-900").scroll_into_view_if_needed()
    expect(page.locator("input")).to_be_in_viewport()
    assert search(page, " NPU-500 ") == ["npu-500"]
    expect(row(page, "npu-500").locator("summary")).to_be_in_viewport(ratio=1)


def test_a_search_prefers_whole_words_and_finds_faults(browse):
    page = browse("large")
    expected = {
        "llm/pretrain-worker-99": ["npu-99"],
        "worker-99": ["npu-99"],
        "10p0742003": ["npu-742"],
        "80e01801": ["npu-2"],
        "Critical": ["npu-2"],
        "chips.health": ["npu-2", "npu-4", "npu-3"],
        "vir02": ["npu-6"],
        "quarantined": ["npu-9"],
        "leaf-7": ["npu-11"],
        "worker-100": ["npu-100"],
        "(.*": [],
    }
    assert {text: search(page, text) for text in expected} == expected


def test_the_counts_follow_the_search(browse):
    page = browse()
    for text, counts in (("nothing-has-this", []), ("npu-13", ["1"]), ("llm/pretrain-worker", ["11", "4"])):
        found = search(page, text)
        assert page.locator(".count:visible").all_inner_texts() == counts
        assert re.findall(r"\d+", page.locator("output").inner_text())[:2] == [str(len(found)), "16"]


def test_the_map_has_named_blocks_in_name_order_that_a_finger_can_hit(browse):
    page = browse(screen=PHONE)
    blocks = page.locator(".map a")
    assert blocks.all_inner_texts()[:14] == [f"npu-{number}" for number in range(1, 15)]
    sides = blocks.evaluate_all("all => all.flatMap(one => [one.offsetWidth, one.offsetHeight])")
    assert min(sides) >= 44
    kinds = "all => [...new Set(all.map(chip => chip.className))].sort()"
    assert page.locator(".map i").evaluate_all(kinds) == sorted(
        set(page.locator(".legend i").evaluate_all(kinds)) - {"idle"}
    )
    block(page, "npu-10").tap()
    assert shown(page) == ["npu-10"]


def test_print_has_whole_rows_with_their_findings_and_no_controls(browse):
    page = browse()
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator("input:visible, button:visible").count() == 0
    assert set(page.locator(".node").evaluate_all("all => all.map(row => getComputedStyle(row).breakInside)")) == {
        "avoid"
    }
    assert row(page, "npu-2").locator(".finding").is_visible()
    assert len(shown(page)) == 16
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert page.locator(".node[open]").count() == 0


def test_a_malformed_address_is_searched_as_it_is(browse):
    assert shown(browse(fragment="#100%")) == [ODD_NAME]


def test_every_node_has_its_age_by_the_readers_clock(browse):
    page = browse()
    ages = {name: row(page, name).locator("summary time").all_inner_texts() for name in FLEETS["small"].nodes}
    numbers = {name: re.findall(r"\d+", "".join(age)) for name, age in ages.items()}
    assert numbers == {name: ["5"] for name in ages} | {"npu-7": ["3"], "npu-8": []}
    assert page.locator(".node:has(time.old)").evaluate_all("all => all.map(row => row.id)") == ["npu-7"]


def test_a_nodes_row_has_all_that_is_known_against_it(browse):
    page = browse()
    expected = {
        "npu-3": ("td .warn", "Warning"),
        "npu-4": ("td .unknown", "2:0"),
        "npu-5": ("td .fail", "Missing"),
        "npu-6": (".uses", "vir02"),
        "npu-9": (".note", "A fan rattles"),
        "npu-10": (".note", "/srv/evidence/npu-10.tar.gz"),
        "npu-11": (".note", "has no link"),
        "npu-12": (".note", "250.4"),
    }
    for name, (part, text) in expected.items():
        search(page, name)
        assert text in " ".join(row(page, name).locator(part).all_inner_texts())
    search(page, "")
    linked = page.locator(".overview > section:not(.fleet-map) a").evaluate_all("all => all.map(link => link.hash)")
    assert {f"#npu-{number}" for number in range(9, 13)} <= set(linked)
    assert "#npu-unlisted" not in linked


def test_nothing_scrolls_sideways_on_a_phone(browse):
    page = browse(screen=PHONE)
    assert overflow(page) == 0
    for text in (LONG_NAME, ODD_NAME, "npu-2", "npu-4", "npu-10", "npu"):
        assert search(page, text)
        assert overflow(page) == 0


def test_text_from_nodes_stays_text_and_no_other_script_runs(browse):
    page = browse()
    title = page.title()
    search(page, ODD_NAME)
    assert page.locator(".node[open]").text_content().count(HOSTILE) == 4
    assert page.locator("script, img, link").count() == 1
    search(page, "npu-9")
    assert row(page, "npu-9").locator("code").count() == 0
    page.evaluate("""() => {
      const script = document.createElement("script");
      script.textContent = "document.title = 'changed'";
      document.body.append(script);
    }""")
    assert page.title() == title


def test_without_scripts_the_causes_and_the_cards_can_be_read(browse):
    page = browse(java_script_enabled=False)
    assert page.locator("input:visible, button:visible").count() == 0
    assert page.locator(".cause").first.is_visible()
    row(page, "npu-2").locator("summary time").click()
    assert serial(2, 7) in row(page, "npu-2").inner_text()


def test_a_small_healthy_fleet_shows_every_node(browse):
    assert shown(browse("healthy")) == ["npu-1", "npu-2", "npu-3", "npu-4"]
