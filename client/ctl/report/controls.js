// The pointer, the keyboard, the buttons and the search field.
"use strict";

const ZOOM_STEP = 2;
const PAN_PIXELS = 80;
/** A press that moves less is a click. */
const DRAG_PIXELS = 4;

/**
 * @param {MouseEvent} event
 * @returns {Point}
 */
function pointOf(event) {
  const { left, top } = byId("chart").getBoundingClientRect();
  return { x: event.clientX - left, y: event.clientY - top };
}

/**
 * @param {Chart} chart
 * @param {Inspector} inspector
 */
function listenToPointer(chart, inspector) {
  const area = byId("chart"), { view } = chart;
  /** @type {?Point} */
  let held = null;

  area.addEventListener("pointerdown", (event) => {
    if (event.button !== 0 || !event.isPrimary) return;
    held = pointOf(event);
    area.setPointerCapture(event.pointerId);
  });
  area.addEventListener("pointermove", (event) => {
    if (!event.isPrimary) return;
    const point = pointOf(event);
    if (!held) {
      inspector.pointAt(point);
    } else if (area.classList.contains("dragged") ||
               Math.hypot(point.x - held.x, point.y - held.y) >= DRAG_PIXELS) {
      area.classList.add("dragged");
      inspector.pointAt(null);
      view.pan(point.x - held.x, point.y - held.y);
      held = point;
    }
  });
  area.addEventListener("pointerup", () => {
    if (held && !area.classList.contains("dragged"))
      inspector.select(chart.bufferAt(held.x, held.y));
  });
  area.addEventListener("lostpointercapture", () => {
    held = null;
    area.classList.remove("dragged");
  });
  area.addEventListener("pointerleave", () => inspector.pointAt(null));
  area.addEventListener("dblclick", () => view.reset());
  area.addEventListener("wheel", (event) => {
    event.preventDefault();
    // With Shift, browsers report the wheel as sideways.
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    const turn = unit * (event.deltaY || (event.shiftKey ? event.deltaX : 0));
    const factor = ZOOM_STEP ** (-turn / 240), { x, y } = pointOf(event);
    if (turn === 0) view.pan(-unit * event.deltaX, 0);
    else view.zoom(event.altKey ? 1 : factor, event.shiftKey ? 1 : factor, x, y);
  }, { passive: false });
}

/**
 * @param {View} view
 * @param {Inspector} inspector
 */
function listenToKeysAndButtons(view, inspector) {
  const zoomIn = () => view.zoom(ZOOM_STEP, ZOOM_STEP);
  const zoomOut = () => view.zoom(1 / ZOOM_STEP, 1 / ZOOM_STEP);
  const reset = () => {
    inspector.select(null);
    view.reset();
  };
  byId("zoom-in").addEventListener("click", zoomIn);
  byId("zoom-out").addEventListener("click", zoomOut);
  byId("reset").addEventListener("click", reset);

  /** @type {Record<string, (() => void) | undefined>} */
  const actions = {
    "+": zoomIn,
    "=": zoomIn,
    "-": zoomOut,
    "0": reset,
    "/": () => byId("search").focus(),
    Escape: () => inspector.select(null),
    ArrowLeft: () => view.pan(PAN_PIXELS, 0),
    ArrowRight: () => view.pan(-PAN_PIXELS, 0),
    ArrowUp: () => view.pan(0, PAN_PIXELS),
    ArrowDown: () => view.pan(0, -PAN_PIXELS),
  };
  document.addEventListener("keydown", (event) => {
    const action = actions[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target === byId("search")) return;
    // Elsewhere, the arrows scroll the page.
    if (event.key.startsWith("Arrow") && event.target !== byId("chart")) return;
    event.preventDefault();
    action();
  });
}

/**
 * Ids that contain the query, in any case. An equal one is first.
 * @param {string[]} ids
 * @param {string} query
 */
function findIds(ids, query) {
  const pattern = new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
  const found = [];
  for (let buffer = 0; buffer < ids.length; buffer++) {
    if (ids[buffer] === query) found.unshift(buffer);
    else if (pattern.test(ids[buffer])) found.push(buffer);
  }
  return found;
}

/**
 * @param {Chart} chart
 * @param {Inspector} inspector
 */
function listenToSearch(chart, inspector) {
  const field = /** @type {HTMLInputElement} */ (byId("search")), { ids } = chart.plan;
  /** @type {number[]} */
  let found = [];
  let position = -1;

  field.addEventListener("input", () => {
    found = field.value ? findIds(ids, field.value) : [];
    position = -1;
    const matches = new Uint8Array(ids.length);
    for (const buffer of found) matches[buffer] = 1;
    chart.matches = field.value ? matches : null;
    const summary =
      found.length > 0 ? `${formatCount(found.length)} found; Enter zooms in` : "none found";
    byId("matches").textContent = field.value ? summary : "";
    inspector.select(null);
    chart.redrawSoon();
  });
  field.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || found.length === 0) return;
    if (event.shiftKey) position = (position > 0 ? position : found.length) - 1;
    else position = (position + 1) % found.length;
    byId("matches").textContent = `${formatCount(position + 1)} of ${formatCount(found.length)}`;
    inspector.reveal(found[position]);
  });
}
