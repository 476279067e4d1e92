// The search field, which finds buffers and ops.
"use strict";

/** @typedef {{inspector: Inspector, reveal: () => void, isEqual: boolean}} Match */

/**
 * Fades all buffers but those found, and those that the ops write or read.
 * @param {Chart} chart
 * @param {number[]} buffers
 * @param {number[]} ops
 */
function markMatches(chart, buffers, ops) {
  const { plan } = chart, matches = new Uint8Array(plan.ids.length), found = new Set(ops);
  for (let buffer = 0; ops.length > 0 && buffer < matches.length; buffer++)
    matches[buffer] = Number(plan.usesOf(buffer).some(({ op }) => found.has(op)));
  for (const buffer of buffers) matches[buffer] = 1;
  chart.matches = matches;
  chart.foundSteps = ops.map((op) => plan.columnOf(op))
    .flatMap((column) => column === null ? [] : [column, column + 1]);
}

class Search {
  /** @param {Inspector[]} inspectors */
  constructor(inspectors) {
    this.inspectors = inspectors;
    this.field = /** @type {HTMLInputElement} */ (byId("search"));
    /** @type {Match[]} */
    this.found = [];
    this.position = -1;
    this.field.addEventListener("input", () => this.start(this.field.value));
    this.field.addEventListener("keydown", (event) => {
      if (event.key === "Enter") this.advance(event.shiftKey);
      if (event.key !== "Escape") return;
      // The browser would empty the field, and with it the details that were found.
      event.preventDefault();
      (this.found[this.position] || { inspector: inspectors[0] }).inspector.chart.area.focus();
    });
  }

  clear() {
    this.field.value = "";
    this.start("");
  }

  /** @param {string} query */
  start(query) {
    for (const { chart } of this.inspectors) {
      chart.matches = null;
      chart.foundSteps = [];
      chart.redrawSoon();
    }
    this.inspectors[0].keep(null);
    this.found = query ? this.find(query) : [];
    this.position = -1;
    const { length } = this.found;
    const summary = length > 0 ? `${formatCount(length)} found; Enter zooms in` : "none found";
    byId("matches").textContent = query ? summary : "";
  }

  /**
   * Exact ids come first, and otherwise buffers before ops.
   * @param {string} query
   * @returns {Match[]}
   */
  find(query) {
    const [first] = this.inspectors, { plan } = first.chart, ops = plan.ops.find(query);
    const ofBuffers = this.inspectors.flatMap((inspector) => {
      const { names } = inspector.chart.plan, buffers = names.find(query);
      markMatches(inspector.chart, buffers, ops);
      return buffers.map((buffer) => ({
        inspector,
        reveal: () => inspector.revealBuffer(buffer),
        isEqual: names.ids[buffer] === query,
      }));
    });
    const ofOps = ops.map((op) => ({
      inspector: first,
      reveal: () => first.revealStep(plan.columnOf(op), op),
      isEqual: plan.ops.ids[op] === query,
    }));
    return ofBuffers.concat(ofOps).sort((a, b) => Number(b.isEqual) - Number(a.isEqual));
  }

  /** @param {boolean} isBackward */
  advance(isBackward) {
    const { length } = this.found;
    if (length === 0) return;
    if (isBackward) this.position = (this.position > 0 ? this.position : length) - 1;
    else this.position = (this.position + 1) % length;
    byId("matches").textContent = `${formatCount(this.position + 1)} of ${formatCount(length)}`;
    this.found[this.position].reveal();
  }
}
