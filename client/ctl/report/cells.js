// What all the tables have in common: their cells, their keys, and how they fit the window.
"use strict";

const ROWS_AT_ONCE = 200;
/** A table with more scrolls within its card. */
const MAX_UNSCROLLED_ROWS = 12;

/**
 * @param {bigint} needed
 * @param {bigint} fragmented
 * @param {bigint} full
 */
function barCell(needed, fragmented, full) {
  const parts = [element("span", "needed"), element("span", "fragmented")];
  parts[0].style.flex = `0 0 ${formatShare(needed, full, 2)}`;
  parts[1].style.flex = `0 0 ${formatShare(fragmented, full, 2)}`;
  return element("td", "bar", element("div", needed + fragmented > full ? "cut" : "", ...parts));
}

/** @param {bigint} bytes */
function sizeCell(bytes) {
  const cell = element("td", "number", formatSize(bytes));
  cell.title = formatAmount(bytes, "byte");
  return cell;
}

/**
 * A cell that leads to a place in the picture, and takes the focus there.
 * @param {Inspector} inspector
 * @param {string} className
 * @param {string} text
 * @param {() => void} reveal
 */
function linkCell(inspector, className, text, reveal) {
  const button = element("button", "", text);
  button.tabIndex = -1;
  button.addEventListener("click", () => {
    reveal();
    inspector.chart.area.focus();
  });
  return element("td", className, button);
}

/**
 * @param {Inspector} inspector
 * @param {number} buffer
 */
function bufferCell(inspector, buffer) {
  const { names } = inspector.chart.plan;
  const cell = linkCell(inspector, "name", names.short(buffer),
                        () => inspector.revealBuffer(buffer));
  cell.title = names.full(buffer);
  return cell;
}

/**
 * Fills a table, with a button below it while there are more rows.
 * @param {HTMLElement} body
 * @param {number} count
 * @param {(index: number) => HTMLElement[]} cellsOf
 */
function fillTable(body, count, cellsOf) {
  const scroller = /** @type {HTMLElement} */ (body.closest(".scroller"));
  const more = element("button", "more");
  const addRows = () => {
    const start = body.children.length, end = Math.min(count, start + ROWS_AT_ONCE);
    for (let row = start; row < end; row++) body.append(element("tr", "", ...cellsOf(row)));
    more.textContent = `Show more: ${formatCount(count - end)} left`;
    more.hidden = end === count;
    return body.children[start];
  };
  more.addEventListener("click", () => {
    const first = addRows().querySelector("button");
    fitTables();
    if (first) first.focus();
  });
  addRows();
  scroller.hidden = count === 0;
  scroller.classList.toggle("long", count > MAX_UNSCROLLED_ROWS);
  scroller.after(more);
}

/**
 * Tab stops at one of its buttons, and the arrows go to the others.
 * @param {HTMLElement} table
 */
function listenToTable(table) {
  const buttons = () => Array.from(table.querySelectorAll("button"));
  let stop = buttons()[0];
  if (!stop) return;
  stop.tabIndex = 0;
  table.addEventListener("focusin", (event) => {
    stop.tabIndex = -1;
    stop = /** @type {HTMLButtonElement} */ (event.target);
    stop.tabIndex = 0;
  });
  table.addEventListener("keydown", (event) => {
    const all = buttons(), place = all.indexOf(stop), row = stop.closest("tr");
    const firstOf = (/** @type {?Element} */ other) => other && other.querySelector("button");
    const next = row && {
      ArrowLeft: all[place - 1],
      ArrowRight: all[place + 1],
      ArrowUp: firstOf(row.previousElementSibling),
      ArrowDown: firstOf(row.nextElementSibling),
      Home: all[0],
      End: all[all.length - 1],
    }[event.key];
    if (!next || event.altKey) return;
    event.preventDefault();
    next.focus();
  });
}

/** A table that is too wide for the window puts its cells on several lines, under their titles. */
function fitTables() {
  for (const table of document.querySelectorAll("table")) {
    const scroller = /** @type {HTMLElement} */ (table.parentElement);
    table.classList.remove("stacked");
    if (scroller.scrollWidth > scroller.clientWidth) {
      table.classList.add("stacked");
      const titles = table.rows[0].cells;
      for (const cell of table.querySelectorAll("td"))
        cell.dataset.title = titles[cell.cellIndex].textContent || "";
    }
    // Without buttons, only its own focus lets the keyboard scroll it.
    const isScrolled = scroller.scrollHeight > scroller.clientHeight;
    scroller.tabIndex = isScrolled && !table.querySelector("button") ? 0 : -1;
  }
}
