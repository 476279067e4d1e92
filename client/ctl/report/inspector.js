// The details: of what was chosen, or else of what is under the pointer.
"use strict";

/**
 * @typedef {{x: number, y: number}} Point in CSS pixels within the chart
 * @typedef {object} Subject
 * @property {?number} buffer
 * @property {?number} column
 * @property {number} [op]
 * @property {Collision} [collision]
 * @property {Area} near the details are shown below it
 */

/** A longer id is shortened even as the details' heading. */
const MAX_HEADING = 200;

class Inspector {
  /**
   * @param {Chart} chart
   * @param {Inspector[]} all of the page, of which one at most keeps details
   */
  constructor(chart, all) {
    this.chart = chart;
    this.all = all;
    this.tooltip = partById("tooltip", chart.index);
    /** @type {?Point} */
    this.pointer = null;
    /** @type {?Subject} */
    this.kept = null;
    /** @type {?Subject} what the tooltip was last filled with */
    this.described = null;
  }

  /** @param {?Point} point */
  pointAt(point) {
    this.pointer = point;
    this.update();
  }

  /**
   * @param {Point} point
   * @returns {?Subject}
   */
  subjectAt({ x, y }) {
    const { chart } = this, { plan, view } = chart, { frame } = view;
    if (x < frame.x || x >= frame.x + frame.width || y < frame.y || y >= frame.y + frame.height)
      return null;
    const across = view.columnAt(x), up = view.offsetAt(y);
    return {
      buffer: chart.bufferAt(x, y),
      column: Math.min(Math.floor(across), plan.columnCount - 1),
      near: { left: across, right: across, bottom: up, top: up },
    };
  }

  /** @param {?Subject} subject */
  keep(subject) {
    for (const inspector of this.all) {
      inspector.kept = inspector === this ? subject : null;
      inspector.update();
    }
  }

  /**
   * Beside the buffers, a click lets go of what is kept, or else keeps the step.
   * @param {Point} point
   */
  click(point) {
    const subject = this.subjectAt(point);
    this.keep(subject && subject.buffer === null && this.kept ? null : subject);
  }

  /**
   * Keeps the subject's details, and zooms to it.
   * @param {Subject} subject
   */
  reveal(subject) {
    const { plan, view, area } = this.chart;
    this.pointer = null;
    if (subject.buffer !== null && plan.isExternal(subject.buffer)) view.reset();
    else view.focus(subject.near);
    this.keep(subject);
    area.scrollIntoView({ block: "nearest" });
  }

  /** @param {number} buffer */
  revealBuffer(buffer) {
    this.reveal({ buffer, column: null, near: this.chart.plan.area(buffer) });
  }

  /**
   * @param {?number} column
   * @param {?number} op
   */
  revealStep(column, op) {
    const { whole } = this.chart.view;
    const near = column === null ? whole : { ...whole, left: column, right: column + 1 };
    this.reveal({ buffer: null, column, near, ...(op === null ? {} : { op }) });
  }

  /**
   * Keeps the details of the next buffer in view, by first step and then by offset.
   * @param {number} direction 1 or -1
   */
  walk(direction) {
    const { plan, view: { shown } } = this.chart;
    const inView = plan.ids.map((_, buffer) => ({ buffer, column: null, near: plan.area(buffer) }))
      .filter(({ buffer, near }) => !plan.isExternal(buffer) && overlaps(near, shown))
      .sort((a, b) => direction * (a.near.left - b.near.left || a.near.bottom - b.near.bottom ||
                                   a.buffer - b.buffer));
    const place = inView.findIndex(({ buffer }) => this.kept && buffer === this.kept.buffer);
    this.keep(inView[(place + 1) % inView.length] || null);
  }

  update() {
    const { chart, tooltip, kept } = this;
    const subject = kept || (this.pointer && this.subjectAt(this.pointer));
    const isDrawn = subject && subject.buffer !== null && !chart.plan.isExternal(subject.buffer);
    chart.highlight(isDrawn ? subject.buffer : null, subject && subject.column);
    tooltip.hidden = !subject;
    tooltip.classList.toggle("kept", kept !== null);
    if (!subject) return;
    if (subject !== this.described) tooltip.replaceChildren(...this.describe(subject));
    this.described = subject;
    this.place(chart.view.box(subject.near));
  }

  /** @param {Subject} subject */
  describe({ buffer, column, op, collision }) {
    const { plan } = this.chart;
    /** @type {(names: Names, index: number) => HTMLElement} */
    const heading = (names, index) => element("strong", "",
      names.ids[index].length > MAX_HEADING ? names.short(index) : names.full(index));
    /** @type {(rows: string[][]) => HTMLElement} */
    const list = (rows) => element("dl", "", ...rows.flatMap(
      ([label, value]) => [element("dt", "", label), element("dd", "", value)]));
    const close = element("button", "close");
    close.setAttribute("aria-label", "Close");
    close.addEventListener("click", () => {
      this.pointer = null;
      this.keep(null);
      this.chart.area.focus();
    });

    if (op !== undefined) {
      const plans = this.all.map(({ chart }) => chart.plan);
      return [close, heading(plan.ops, op), list(describeOp(plans, op))];
    }
    const ofColumn = column === null ? [] : describeColumn(plan, column);
    if (buffer === null) return [close, list(ofColumn)];
    const ofBuffer = describeBuffer(plan, buffer, collision || plan.colliding.get(buffer));
    return [close, heading(plan.names, buffer), list([...ofBuffer, ...ofColumn])];
  }

  /** @param {{x: number, y: number, width: number, height: number}} box */
  place(box) {
    const { tooltip } = this, { area } = this.chart;
    /**
     * After the point if it fits, else before.
     * @type {(at: number, size: number, room: number) => string}
     */
    const fit = (at, size, room) =>
      `${Math.max(0, Math.min(at + 14 + size <= room ? at + 14 : at - 14 - size, room - size))}px`;
    tooltip.style.left = fit(box.x + box.width / 2, tooltip.offsetWidth, area.clientWidth);
    tooltip.style.top = fit(box.y + box.height, tooltip.offsetHeight, area.clientHeight);
  }
}
