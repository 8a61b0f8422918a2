// Shows the nodes whose row has the search's text. The address's fragment is a search too, so the map links to it.
const box = document.querySelector("input");
const folded = document.querySelector("#sound");
const rows = [...document.querySelectorAll(".node")].map((row) => ({
  row,
  name: row.firstElementChild.textContent.toLowerCase(),
  text: row.textContent.toLowerCase(),
}));

function search() {
  const wanted = box.value.trim().toLowerCase();
  // npu-1 is also part of npu-10.
  const isName = rows.some(({ name }) => name === wanted);
  for (const { row, name, text } of rows) row.hidden = isName ? name !== wanted : !text.includes(wanted);
  const found = rows.filter(({ row }) => !row.hidden).length;
  document.querySelector("output").textContent = wanted && `${found} of ${rows.length} nodes`;
  if (folded) folded.open = wanted !== "";
}

function follow() {
  box.value = decodeURIComponent(location.hash.slice(1));
  search();
  if (box.value) box.scrollIntoView();
}

box.hidden = false;
box.addEventListener("input", search);
addEventListener("hashchange", follow);
follow();
