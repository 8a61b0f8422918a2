// The page's search, map, ages and Copy buttons. Text from the page is only ever set as text, never as HTML.
// The address's fragment is the search, so every link to a node is a search for its name.
"use strict";

const one = (selector, parent = document) => parent.querySelector(selector);
const all = (selector, parent = document) => [...parent.querySelectorAll(selector)];

const box = one(".search input");
const showAll = one(".search button");
const map = one(".map");
const rows = all(".node");
const groups = all(".group");
const sharedParts = all("template").map((template) => template.content);

// Rows

const partsOf = (row) => row.dataset.parts.split(" ").map((number) => sharedParts[number]);

function openRow(row) {
  if (!one(".findings", row)) {
    const [findings, ...others] = partsOf(row).map((part) => part.cloneNode(true));
    one("summary", row).after(findings);
    row.append(...others);
  }
  row.open = true;
}

// Search

const texts = new Map();

// Returns an element's text in lower case, with a space between cells. A check that passes is not a match.
function textOf(element) {
  if (!texts.has(element)) {
    const words = [];
    const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
      if (!walker.currentNode.parentElement?.closest(".passed, th, time, button")) words.push(walker.currentNode.data);
    }
    texts.set(element, words.join(" ").replace(/\s+/g, " ").toLowerCase());
  }
  return texts.get(element);
}

// Returns the rows with this name, or else with this whole word, or else with this text anywhere.
// So npu-1 does not find npu-10, and worker-99 does not find worker-990.
function matches(wanted) {
  const escaped = wanted.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const end = /\w$/.test(wanted) ? "(?![.-]?\\w)" : "";
  const wholeWord = new RegExp(`(^|\\W)${escaped}${end}`);
  const tests = [
    (row) => row.id.toLowerCase() === wanted,
    (row) => [row, ...partsOf(row)].some((part) => wholeWord.test(textOf(part))),
    (row) => [row, ...partsOf(row)].some((part) => textOf(part).includes(wanted)),
  ];
  for (const test of tests) {
    const found = rows.filter(test);
    if (found.length) return found;
  }
  return [];
}

// What the search has unfolded, to be folded again by the next search.
let unfolded = [];

function search() {
  const wanted = box.value.trim().replace(/\s+/g, " ").toLowerCase();
  const found = new Set(wanted ? matches(wanted) : rows);
  for (const row of rows) row.hidden = !found.has(row);
  for (const group of groups) {
    const count = all(".node:not([hidden])", group).length;
    one(".count", group).textContent = count;
    group.hidden = count === 0;
  }

  for (const details of unfolded) details.open = false;
  unfolded = wanted ? unfold([...groups, ...(found.size === 1 ? found : [])]) : [];
  one(".overview").hidden = wanted !== "";
  showAll.hidden = wanted === "";
  one("output").textContent = wanted && `${found.size} of ${rows.length} nodes match "${box.value.trim()}"`;
  scrollTo(0, 0);
}

// Opens these <details>, and returns those that were closed.
function unfold(elements) {
  const closed = elements.filter((details) => !details.open);
  for (const details of closed) {
    if (details.matches(".node")) openRow(details);
    else details.open = true;
  }
  return closed;
}

// The address

// The link by which the reader has left the overview, and to which Back and "Show all" return.
let departure = null;

function searchInAddress() {
  const fragment = location.hash.slice(1);
  try {
    return decodeURIComponent(fragment);
  } catch {
    return fragment; // A lone %, as in #100%.
  }
}

function followAddress() {
  box.value = searchInAddress();
  search();
  if (box.value) one(".node:not([hidden]) > summary")?.focus({ preventScroll: true });
  else departure?.focus();
}

function goTo(fragment) {
  if (fragment !== (location.hash || "#")) history.pushState(null, "", fragment);
  followAddress();
}

function onTyping() {
  departure = null;
  search();
  history.replaceState(null, "", `#${encodeURIComponent(box.value.trim())}`);
}

function onLinkClick(event) {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (!box.value) departure = link;
  goTo(link.hash);
}

function leaveSearch() {
  box.focus();
  goTo("#");
}

function onShortcut(event) {
  if (event.key === "/" && event.target !== box && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    box.focus();
    box.select();
  } else if (event.key === "Escape" && box.value) {
    event.preventDefault();
    leaveSearch();
  }
}

// The map

function element(tag, properties, children = []) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function drawMap() {
  const kinds = new Map(all(".legend i").map((square) => [square.dataset.letter, square.className]));
  const byName = new Intl.Collator("en", { numeric: true });
  for (const row of [...rows].sort((first, second) => byName.compare(first.id, second.id))) {
    const status = one("summary > .tag", row).textContent;
    const state = status === "pass" && row.closest(".troubled") ? "warn" : status;
    const squares = [...row.dataset.chips].map((letter) => element("i", { className: kinds.get(letter) }));
    const properties = { href: one("a", row).hash, className: state, title: `${row.id}: ${state}`, tabIndex: -1 };
    map.append(element("a", properties, [row.id, element("span", {}, squares)]));
  }
  if (map.firstChild) map.firstChild.tabIndex = 0;
}

// Returns the nearest block in the line above (direction -1) or below (1).
function blockInNextLine(block, direction) {
  const lines = (other) => (other.offsetTop - block.offsetTop) * direction;
  const columns = (other) => Math.abs(other.offsetLeft - block.offsetLeft);
  const beyond = [...map.children].filter((other) => lines(other) > 0);
  return beyond.sort((first, second) => lines(first) - lines(second) || columns(first) - columns(second))[0];
}

const MAP_KEYS = {
  ArrowLeft: (block) => block.previousElementSibling,
  ArrowRight: (block) => block.nextElementSibling,
  ArrowUp: (block) => blockInNextLine(block, -1),
  ArrowDown: (block) => blockInNextLine(block, 1),
  Home: () => map.firstChild,
  End: () => map.lastChild,
};

function onMapKey(event) {
  if (!(event.key in MAP_KEYS) || event.altKey || event.metaKey) return;
  event.preventDefault();
  MAP_KEYS[event.key](event.target)?.focus();
}

// The map is one stop for the Tab key: the block that last had the focus.
function onMapFocus(event) {
  one('[tabindex="0"]', map).tabIndex = -1;
  event.target.tabIndex = 0;
}

// Ages

function ageText(seconds) {
  for (const [unit, length] of [["days", 86400], ["hours", 3600], ["minutes", 60]]) {
    if (seconds >= 2 * length) return `${Math.floor(seconds / length)} ${unit} ago`;
  }
  return "just now";
}

// The file may be opened days after it was written, so ages come from the reader's clock.
function showAges() {
  for (const time of all("time")) {
    if (!time.dateTime) time.title = time.dateTime = time.textContent;
    const seconds = (Date.now() - Date.parse(time.dateTime)) / 1000;
    const isClockBehind = seconds < -300;
    time.textContent = isClockBehind ? time.dateTime : ageText(seconds);
    time.classList.toggle("old", !time.closest("h2") && seconds > document.body.dataset.staleSeconds);
  }
}

// Commands

async function onCopyClick(event) {
  const button = event.target.closest(".command button");
  if (!button) return;
  const code = button.previousElementSibling;
  let isCopied = true;
  try {
    await navigator.clipboard.writeText(code.textContent);
  } catch {
    // A page that is served over plain HTTP has no clipboard API.
    getSelection().selectAllChildren(code);
    isCopied = document.execCommand("copy");
  }
  button.textContent = isCopied ? "Copied" : "Press Ctrl+C";
  button.classList.toggle("copied", isCopied);
  setTimeout(() => Object.assign(button, { textContent: "Copy", className: "" }), 5000);
}

// Print

let unfoldedForPrint = [];

function beforePrint() {
  unfoldedForPrint = unfold(all(".more, .group, .troubled .node"));
  // Paper is read later, so it gets times and not ages.
  for (const time of all("time")) time.textContent = time.dateTime;
}

function afterPrint() {
  for (const details of unfoldedForPrint) details.open = false;
  showAges();
}

// Start

document.body.classList.add("scripted");
history.scrollRestoration = "manual";
drawMap();
showAges();
setInterval(showAges, 60_000);
if (location.hash) followAddress();

box.addEventListener("input", onTyping);
showAll.addEventListener("click", leaveSearch);
map.addEventListener("keydown", onMapKey);
map.addEventListener("focusin", onMapFocus);
for (const row of rows) row.addEventListener("toggle", () => row.open && openRow(row));
document.addEventListener("click", onLinkClick);
document.addEventListener("click", onCopyClick);
document.addEventListener("keydown", onShortcut);
addEventListener("hashchange", followAddress);
addEventListener("beforeprint", beforePrint);
addEventListener("afterprint", afterPrint);
