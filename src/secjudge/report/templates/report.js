"use strict";
// The page is whole without this script. It adds filtering, sorting and modal dialogs.
document.documentElement.classList.add("scripted");
const all = (root, selector) => [...root.querySelectorAll(selector)];

function filter(section) {
  const words = section.querySelector("input").value.toLowerCase().split(/\s+/);
  const choice = section.querySelector("select")?.value;
  const rows = all(section, "tbody tr");
  for (const row of rows) {
    const cells = [...row.cells].map((cell) => cell.textContent);
    const text = [row.dataset.words, ...cells].join(" ").toLowerCase();
    const chosen = !choice || row.dataset.choice === choice;
    row.hidden = !(chosen && words.every((word) => text.includes(word)));
  }
  const shown = rows.filter((row) => !row.hidden).length;
  section.querySelector("output").value = shown < rows.length ? `${shown} of ${rows.length}` : "";
}

function sort(heading) {
  const table = heading.closest("table");
  const direction = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of all(table, "[aria-sort]")) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
  const numeric = heading.matches(".number");
  const keyed = [...table.tBodies[0].rows].map((row) => {
    const cell = row.cells[heading.cellIndex];
    const text = cell.dataset.value ?? cell.textContent.trim();
    return { row, key: numeric || "value" in cell.dataset ? parseFloat(text) : text };
  });
  const collator = new Intl.Collator("en", { numeric: true });
  keyed.sort(({ key: a }, { key: b }) => {
    if (typeof a === "string") return direction * collator.compare(a, b);
    // What was not graded is not a low score, so it goes last in both directions.
    return Number.isNaN(a) - Number.isNaN(b) || direction * (a - b) || 0;
  });
  table.tBodies[0].append(...keyed.map(({ row }) => row));
}

function scrollToQuotes(root) {
  for (const box of all(root, ".output")) {
    const mark = box.querySelector("mark");
    if (mark) box.scrollTop = mark.offsetTop - box.clientHeight / 3;
  }
}

function show(id) {
  const target = document.getElementById(id);
  const dialog = target?.closest("dialog");
  if (!dialog) return;
  // A browser that runs scripts skims <noscript> as text, so a large report opens quickly.
  // What it holds is the report's own markup, with users' text already escaped.
  const packed = dialog.querySelector("noscript");
  if (packed) packed.outerHTML = packed.textContent;
  if (!dialog.open) dialog.showModal();
  if (target !== dialog) {
    target.open = true;
    target.scrollIntoView({ block: "center" });
    target.querySelector("summary").focus();
  }
  scrollToQuotes(target);
  history.replaceState(null, "", `#${dialog.id}`);
}

document.addEventListener("input", ({ target }) => filter(target.closest("section")));
document.addEventListener("click", (event) => {
  const { target } = event;
  const selecting = !getSelection().isCollapsed;
  const link = target.closest("a") ?? (selecting ? null : target.closest("tr")?.querySelector("a"));
  if (target.closest("thead button")) {
    sort(target.closest("th"));
  } else if (target.matches(".close") || (target.matches("dialog") && !selecting)) {
    event.preventDefault();
    target.closest("dialog").close();
  } else if (link) {
    event.preventDefault();
    link.focus();
    show(link.hash.slice(1));
  }
});
const forgetDialog = () => {
  if (!document.querySelector("dialog[open]")) history.replaceState(null, "", "#");
};
document.addEventListener("close", forgetDialog, true);
addEventListener("hashchange", () => show(location.hash.slice(1)));
show(location.hash.slice(1));
