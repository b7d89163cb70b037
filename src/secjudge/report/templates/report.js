"use strict";
// The page is whole without this script. It adds filtering, sorting and modal dialogs.
// The address holds the state, as #DIALOG?name=value, so that a link or Back restores it.
document.documentElement.classList.add("scripted");
const all = (root, selector) => [...root.querySelectorAll(selector)];
const filters = document.querySelector(".filters");
const controls = filters ? all(filters, "[name]") : [];
const openDialog = () => document.querySelector("dialog[open]");

// Filtering

/** Hides the rows that fail. A box looks for words, and a list for one of `data-NAME`'s values. */
function filterRows(rows, inputs, count) {
  const tests = inputs.filter(({ value }) => value).map(({ type, name, value }) => {
    if (type !== "search") return (row) => row.dataset[name].split("|").includes(value);
    const words = value.toLowerCase().split(/\s+/);
    return (row) => {
      const cells = [...row.cells].map((cell) => cell.textContent);
      const text = (row.dataset.words ?? cells.join(" ")).toLowerCase();
      return words.every((word) => text.includes(word));
    };
  });
  for (const row of rows) row.hidden = !tests.every((test) => test(row));
  const shown = rows.filter((row) => !row.hidden);
  count.value = tests.length ? `${shown.length} of ${rows.length}` : "";
  return shown;
}

/** The page's filters choose among its keyed rows. Whatever names those rows follows them. */
function filterPage() {
  const rows = filterRows(all(document, "tr[data-key]"), controls, filters.querySelector("output"));
  const keys = new Set(rows.map((row) => row.dataset.key));
  for (const each of all(document, "[data-keys]")) {
    each.hidden = !each.dataset.keys.split(" ").some((key) => keys.has(key));
  }
  filters.querySelector(".clear").hidden = !controls.some(({ value }) => value);
  all(document, "[data-most]").forEach(fold);
}

/** Shows the first few of a list's items that pass the filters, and counts them all. */
function fold(list) {
  const items = all(list, ".item[data-keys]");
  const passed = items.filter((item) => !item.hidden);
  passed.forEach((item, place) => item.classList.toggle("folded", place >= list.dataset.most));
  const more = list.querySelector(".more");
  more.hidden = passed.length <= list.dataset.most;
  more.textContent = `Show ${passed.length - list.dataset.most} more`;
  list.querySelector(".none").hidden = passed.length > 0 || items.length === 0;
  list.querySelector(".count").textContent =
    passed.length < items.length ? `${passed.length} of ${items.length}` : items.length;
}

function unfold(list) {
  const first = list.querySelector(".folded:not([hidden]) a");
  list.dataset.most = Infinity;
  fold(list);
  first?.focus();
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

// Dialogs and the address

function address(id = "") {
  const chosen = controls.filter(({ value }) => value).map(({ name, value }) => [name, value]);
  return `#${id}${chosen.length ? `?${new URLSearchParams(chosen)}` : ""}`;
}

/** An open dialog is one entry in the history, above the list, so that Back closes it. */
function go(id) {
  history[history.state?.dialog ? "replaceState" : "pushState"]({ dialog: true }, "", address(id));
  show(id);
}

function show(id) {
  const dialog = document.getElementById(id)?.closest("dialog");
  if (openDialog() !== dialog) openDialog()?.close();
  if (!dialog || dialog.open) return;
  // A browser that runs scripts skims <noscript> as text, so a large report opens quickly.
  // What it holds is the report's own markup, with users' text already escaped.
  const packed = dialog.querySelector("noscript");
  if (packed) packed.outerHTML = packed.textContent;
  for (const button of all(dialog, "[data-step]")) button.disabled = !neighbour(dialog, button);
  dialog.showModal();
  dialog.focus();
  for (const box of all(dialog, ".output")) scrollBox(box.querySelector("mark"));
}

/** The dialog before or after this one, among the rows that pass the filters. */
function neighbour(dialog, button) {
  const ids = all(document, "tr[data-key]:not([hidden]) a").map(({ hash }) => hash.slice(1));
  return ids[ids.indexOf(dialog.id) + Number(button.dataset.step)];
}

function followAddress() {
  const [id, query] = location.hash.slice(1).split(/\?(.*)/);
  const chosen = new URLSearchParams(query);
  for (const control of controls) {
    control.value = chosen.get(control.name) ?? "";
    if (control.selectedIndex < 0) control.value = "";
  }
  if (filters) filterPage();
  const target = document.getElementById(id);
  document.querySelector(".missing").hidden = !id || target !== null;
  if (!target?.matches("dialog") || history.state?.dialog) return show(id);
  history.replaceState(null, "", address());
  go(id);
}

// Quotes

function scrollBox(mark) {
  const box = mark?.closest(".output");
  if (box) box.scrollTop = mark.offsetTop - box.clientHeight / 3;
}

/** Goes to a part of the open dialog and, within it, to the mark that holds `quote`. */
function reveal(target, quote = "") {
  const bare = (text) => text.replace(/\\[ntr]|[\s\\]/g, "");
  const marks = quote ? all(target, "mark") : [];
  const mark = marks.find((each) => bare(quote).includes(bare(each.textContent))) ?? marks[0];
  for (let part = mark ?? target; part; part = part.parentElement) {
    if (part.matches("details")) part.open = true;
  }
  scrollBox(mark);
  target.scrollIntoView({ block: target.matches("details") ? "center" : "start" });
  (target.querySelector(":scope > summary") ?? target).focus({ preventScroll: true });
}

async function copy(button) {
  const code = button.parentElement.querySelector("code");
  getSelection().selectAllChildren(code);
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {
    button.textContent = "Selected"; // A page served over plain HTTP has no clipboard.
  }
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

// Events

function choose(query) {
  history.replaceState(null, "", `#${query}`);
  followAddress();
}

/** Whether a link sets the filters or leads into or out of a dialog. The browser has the rest. */
function isOurs(link) {
  if (!link.getAttribute("href").startsWith("#")) return false;
  const target = document.getElementById(link.hash.slice(1));
  return target === null || target.closest("dialog") !== null;
}

function follow(link) {
  const id = link.hash.slice(1);
  if (link.matches(".close")) openDialog().close();
  else if (id.startsWith("?")) {
    choose(id);
    filters.parentElement.scrollIntoView({ block: "start" });
    (controls.find(({ value }) => value) ?? controls[0]).focus();
  } else if (link.closest("dialog")) {
    reveal(document.getElementById(id), link.closest(".quoted")?.querySelector("q").textContent);
  } else {
    link.focus();
    go(id);
  }
}

document.addEventListener("input", ({ target }) => {
  if (controls.includes(target)) {
    filterPage();
    history.replaceState(null, "", address());
  } else {
    const section = target.closest("section");
    filterRows(all(section, "tbody tr"), [target], section.querySelector("output"));
  }
});
document.addEventListener("click", (event) => {
  const { target } = event;
  const selecting = !getSelection().isCollapsed;
  const around = selecting ? null : target.closest("tr, .opens")?.querySelector("a");
  const link = target.closest("a") ?? around;
  if (target.closest("thead button")) sort(target.closest("th"));
  else if (target.matches(".more")) unfold(target.closest("[data-most]"));
  else if (target.matches(".copy")) copy(target);
  else if (target.matches("[data-step]")) go(neighbour(openDialog(), target));
  else if (target.matches("dialog") && !selecting) target.close();
  else if (link && isOurs(link) && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    follow(link);
  }
});
const leaveDialogEntry = () => {
  if (!openDialog() && history.state?.dialog) history.back();
};
document.addEventListener("close", leaveDialogEntry, true);
addEventListener("popstate", followAddress);
followAddress();
