// Which part of the plan is shown, and where on the screen.
"use strict";

/** Doubles cannot place bytes more finely than this share of the highest offset. */
const FINEST_SHARE = 2 ** -40;

/**
 * A range of that length from `start`, moved to lie between 0 and `limit`.
 * @param {number} start
 * @param {number} length
 * @param {number} limit
 */
function rangeWithin(start, length, limit) {
  const low = Math.max(0, Math.min(start, limit - length));
  return [low, Math.min(low + length, limit)];
}

/**
 * @param {Area} a
 * @param {Area} b
 */
function overlaps(a, b) {
  return a.left < b.right && b.left < a.right && a.bottom <= b.top && b.bottom <= a.top;
}

class View {
  /**
   * @param {Plan} plan
   * @param {() => void} onChange
   */
  constructor(plan, onChange) {
    const live = plan.live.values[plan.fullestColumn];
    const ceiling = 1.04 * Math.max(Number(plan.peak), Number(plan.limit), live, 1);
    /** @type {Area} */
    this.whole = { left: 0, right: plan.columnCount, bottom: 0, top: ceiling };
    this.shown = this.whole;
    /** The plot within the chart, in CSS pixels. */
    this.frame = { x: 0, y: 0, width: 1, height: 1 };
    this.onChange = onChange;
  }

  get columns() {
    return this.shown.right - this.shown.left;
  }

  get bytes() {
    return this.shown.top - this.shown.bottom;
  }

  get isZoomed() {
    return this.columns < this.whole.right || this.bytes < this.whole.top;
  }

  /** @param {number} column */
  x(column) {
    return this.frame.x + ((column - this.shown.left) / this.columns) * this.frame.width;
  }

  /** @param {number} offset */
  y(offset) {
    return this.frame.y + ((this.shown.top - offset) / this.bytes) * this.frame.height;
  }

  /** @param {number} x */
  columnAt(x) {
    return this.shown.left + ((x - this.frame.x) / this.frame.width) * this.columns;
  }

  /** @param {number} y */
  offsetAt(y) {
    return this.shown.top - ((y - this.frame.y) / this.frame.height) * this.bytes;
  }

  /**
   * An area's pixels, cut off just outside the frame.
   * @param {Area} area
   */
  box(area) {
    const { x, y, width, height } = this.frame;
    const left = Math.max(this.x(area.left), x - 4), top = Math.max(this.y(area.top), y - 4);
    const right = Math.min(this.x(area.right), x + width + 4);
    const bottom = Math.min(this.y(area.bottom), y + height + 4);
    return { x: left, y: top, width: right - left, height: bottom - top };
  }

  /**
   * Shows that many columns and bytes, with a point of the plan at the given shares of the frame.
   * @param {number} columns
   * @param {number} bytes
   * @param {{column: number, offset: number, across: number, up: number}} anchor
   */
  show(columns, bytes, anchor) {
    const whole = this.whole;
    const width = Math.min(Math.max(columns, 2), whole.right);
    const height = Math.min(Math.max(bytes, 4, whole.top * FINEST_SHARE), whole.top);
    const [left, right] = rangeWithin(anchor.column - anchor.across * width, width, whole.right);
    const [bottom, top] = rangeWithin(anchor.offset - anchor.up * height, height, whole.top);
    this.shown = { left, right, bottom, top };
    this.onChange();
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  anchorAt(x, y) {
    const frame = this.frame;
    return {
      column: this.columnAt(x),
      offset: this.offsetAt(y),
      across: (x - frame.x) / frame.width,
      up: 1 - (y - frame.y) / frame.height,
    };
  }

  /**
   * Magnifies about a pixel.
   * @param {number} across
   * @param {number} up
   */
  zoom(across, up, x = this.frame.x + this.frame.width / 2,
       y = this.frame.y + this.frame.height / 2) {
    this.show(this.columns / across, this.bytes / up, this.anchorAt(x, y));
  }

  /**
   * Moves the picture by that many pixels.
   * @param {number} dx
   * @param {number} dy
   */
  pan(dx, dy) {
    const { x, y } = this.frame;
    this.show(this.columns, this.bytes, { ...this.anchorAt(x - dx, y - dy), across: 0, up: 1 });
  }

  /**
   * Centres an area, with enough around it to see its neighbours.
   * @param {Area} area
   */
  focus(area) {
    const column = (area.left + area.right) / 2, offset = (area.bottom + area.top) / 2;
    const columns = Math.max(3 * (area.right - area.left), 16);
    const bytes = 8 * (area.top - area.bottom) || this.whole.top;
    this.show(columns, bytes, { column, offset, across: 0.5, up: 0.5 });
  }

  /**
   * Shows the steps that another view does.
   * @param {View} other
   */
  follow({ shown: { left, right } }) {
    if (left === this.shown.left && right === this.shown.right) return;
    this.shown = { ...this.shown, left, right };
    this.onChange();
  }

  reset() {
    this.shown = this.whole;
    this.onChange();
  }
}
