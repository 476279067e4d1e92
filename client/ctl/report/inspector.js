// The tooltip, for the buffer under the pointer or else the one that was selected.
"use strict";

/** @typedef {{x: number, y: number}} Point in CSS pixels within the chart */

/**
 * @param {Plan} plan
 * @param {number} buffer
 * @returns {string[][]}
 */
function describeBuffer(plan, buffer) {
  const { left, right } = plan.area(buffer);
  const isExternal = plan.fact(buffer, Fact.external) !== null;
  const rows = [
    ["size", formatBytes(plan.size(buffer))],
    ["offset", isExternal ? "none: it is external" : formatCount(plan.offset(buffer))],
    ["steps", formatSteps(plan.step(left), plan.step(right))],
  ];
  if (plan.pool && !isExternal) rows.splice(1, 0, ["pool", plan.pool.name]);
  if (plan.labels[buffer]) rows.push(["allocated by", shorten(plan.labels[buffer])]);
  const relations =
    { "view of": Fact.base, "overwritten by": Fact.heir, "collides with": Fact.rival };
  for (const [label, fact] of Object.entries(relations)) {
    const other = plan.fact(buffer, fact);
    if (other !== null) rows.push([label, shorten(plan.ids[Number(other)])]);
  }
  const heir = plan.fact(buffer, Fact.heir);
  const lead = heir === null ? 0n : plan.offset(buffer) - plan.offset(Number(heir));
  if (lead > 0n) rows.push(["overlap", `that starts ${formatBytes(lead)} lower`]);
  const windows = plan.fact(buffer, Fact.windows);
  if (windows !== null)
    rows.push(["windows", `${formatCount(windows)}, where it needs only the part drawn`]);
  const alignment = plan.fact(buffer, Fact.missedAlignment);
  if (alignment !== null) rows.push(["misaligned", `not a multiple of ${formatCount(alignment)}`]);
  return rows;
}

/**
 * @param {Plan} plan
 * @param {number} column
 * @returns {string[][]}
 */
function describeColumn(plan, column) {
  const op = plan.op(column), steps = formatSteps(plan.step(column), plan.step(column + 1));
  return [
    ["at step", op === undefined ? steps : `${steps}: ${shorten(op)}`],
    ["live", formatBytes(plan.live.exact(column))],
  ];
}

class Inspector {
  /** @param {Chart} chart */
  constructor(chart) {
    this.chart = chart;
    this.tooltip = partById("tooltip", chart.index);
    /** @type {?Point} */
    this.pointer = null;
    /** @type {?number} */
    this.selected = null;
  }

  /** @param {?Point} point */
  pointAt(point) {
    const { x, y, width, height } = this.chart.view.frame;
    const isInside =
      point && point.x >= x && point.x < x + width && point.y >= y && point.y < y + height;
    this.pointer = isInside ? point : null;
    this.update();
  }

  /** @param {?number} buffer */
  select(buffer) {
    this.selected = buffer;
    this.update();
  }

  /**
   * Selects a buffer and zooms to it.
   * @param {number} buffer
   */
  reveal(buffer) {
    const { plan, view } = this.chart;
    this.pointer = null;
    this.selected = buffer;
    if (plan.fact(buffer, Fact.external) === null) view.focus(plan.area(buffer));
    else view.reset();
    this.chart.area.scrollIntoView({ block: "nearest" });
  }

  update() {
    const { chart, pointer, selected } = this, { plan, view } = chart;
    if (pointer) {
      const buffer = chart.bufferAt(pointer.x, pointer.y);
      const column = Math.min(Math.floor(view.columnAt(pointer.x)), plan.columnCount - 1);
      chart.highlight(buffer, column);
      this.showTooltip(buffer, describeColumn(plan, column), pointer);
    } else if (selected !== null) {
      const box = view.box(plan.area(selected));
      chart.highlight(plan.fact(selected, Fact.external) === null ? selected : null, null);
      this.showTooltip(selected, [], { x: box.x + box.width / 2, y: box.y + box.height });
    } else {
      chart.highlight(null, null);
      this.tooltip.hidden = true;
    }
  }

  /**
   * @param {?number} buffer
   * @param {string[][]} moreRows
   * @param {Point} near
   */
  showTooltip(buffer, moreRows, near) {
    const { plan, area } = this.chart, { tooltip } = this;
    const rows = buffer === null ? moreRows : [...describeBuffer(plan, buffer), ...moreRows];
    const cells = rows.flatMap(
      ([label, value]) => [element("dt", "", label), element("dd", "", value)]);
    tooltip.replaceChildren(element("dl", "", ...cells));
    if (buffer !== null) tooltip.prepend(element("strong", "", shorten(plan.ids[buffer])));
    tooltip.hidden = false;

    /**
     * After the point if it fits, else before.
     * @type {(at: number, size: number, room: number) => string}
     */
    const place = (at, size, room) =>
      `${Math.max(0, Math.min(at + 14 + size <= room ? at + 14 : at - 14 - size, room - size))}px`;
    tooltip.style.left = place(near.x, tooltip.offsetWidth, area.clientWidth);
    tooltip.style.top = place(near.y, tooltip.offsetHeight, area.clientHeight);
  }
}
