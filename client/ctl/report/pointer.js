// The mouse, its wheel, and fingers.
"use strict";

/** A press that moves less is a click. */
const DRAG_PIXELS = 4;

/**
 * @param {MouseEvent} event
 * @param {HTMLElement} area
 * @returns {Point}
 */
function pointOf(event, area) {
  const { left, top } = area.getBoundingClientRect();
  return { x: event.clientX - left, y: event.clientY - top };
}

/**
 * Keeps what is under two fingers under them, as one moves.
 * @param {View} view
 * @param {Point} from
 * @param {Point} to
 * @param {Point} other
 */
function pinch(view, from, to, other) {
  const distance = (/** @type {Point} */ { x, y }) =>
    Math.max(1, Math.hypot(x - other.x, y - other.y));
  const factor = distance(to) / distance(from);
  view.zoom(factor, factor, (from.x + other.x) / 2, (from.y + other.y) / 2);
  view.pan((to.x - from.x) / 2, (to.y - from.y) / 2);
}

/**
 * @param {Inspector} inspector
 * @param {() => void} reset
 */
function listenToPointer(inspector, reset) {
  const { area, view } = inspector.chart;
  /** @type {Map<number, Point>} where each pointer that is down last moved the picture */
  const held = new Map();
  const isDragged = () => area.classList.contains("dragged");
  // Details that are kept are text to select.
  const isOnDetails = (/** @type {Event} */ event) =>
    inspector.tooltip.contains(/** @type {Node} */ (event.target));

  area.addEventListener("pointerdown", (event) => {
    if (event.button !== 0 || (isOnDetails(event) && held.size === 0)) return;
    held.set(event.pointerId, pointOf(event, area));
    area.classList.toggle("dragged", held.size > 1);
    area.setPointerCapture(event.pointerId);
  });
  area.addEventListener("pointermove", (event) => {
    const point = pointOf(event, area), from = held.get(event.pointerId);
    if (!from) {
      inspector.pointAt(point);
    } else if (isDragged() || Math.hypot(point.x - from.x, point.y - from.y) >= DRAG_PIXELS) {
      area.classList.add("dragged");
      inspector.pointAt(null);
      const other = [...held.values()].find((each) => each !== from);
      if (other) pinch(view, from, point, other);
      else view.pan(point.x - from.x, point.y - from.y);
      held.set(event.pointerId, point);
    }
  });
  area.addEventListener("pointerup", (event) => {
    const point = held.get(event.pointerId);
    if (point && !isDragged()) inspector.click(point);
  });
  area.addEventListener("lostpointercapture", (event) => {
    held.delete(event.pointerId);
    if (held.size === 0) area.classList.remove("dragged");
  });
  area.addEventListener("pointerleave", () => inspector.pointAt(null));
  area.addEventListener("dblclick", (event) => isOnDetails(event) || reset());
  area.addEventListener("wheel", (event) => {
    event.preventDefault();
    // With Shift, browsers report the wheel as sideways.
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    const turn = unit * (event.deltaY || (event.shiftKey ? event.deltaX : 0));
    const factor = ZOOM_STEP ** (-turn / 240), { x, y } = pointOf(event, area);
    if (turn === 0) view.pan(-unit * event.deltaX, 0);
    else view.zoom(event.altKey ? 1 : factor, event.shiftKey ? 1 : factor, x, y);
  }, { passive: false });
}
