// The pointer, the keyboard, the buttons and the search field.
"use strict";

const ZOOM_STEP = 2;
const PAN_PIXELS = 80;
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

/** @param {Inspector} inspector */
function listenToPointer(inspector) {
  const { chart } = inspector, { area, view } = chart;
  /** @type {?Point} */
  let held = null;

  area.addEventListener("pointerdown", (event) => {
    if (event.button !== 0 || !event.isPrimary) return;
    held = pointOf(event, area);
    area.setPointerCapture(event.pointerId);
  });
  area.addEventListener("pointermove", (event) => {
    if (!event.isPrimary) return;
    const point = pointOf(event, area);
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
    const factor = ZOOM_STEP ** (-turn / 240), { x, y } = pointOf(event, area);
    if (turn === 0) view.pan(-unit * event.deltaX, 0);
    else view.zoom(event.altKey ? 1 : factor, event.shiftKey ? 1 : factor, x, y);
  }, { passive: false });
}

/** @param {Inspector[]} inspectors */
function listenToKeysAndButtons(inspectors) {
  const charts = inspectors.map(({ chart }) => chart);
  // The other pictures follow the first one's steps.
  const zoom = (/** @type {number} */ factor) =>
    charts.forEach(({ view }, index) => view.zoom(index === 0 ? factor : 1, factor));
  const zoomIn = () => zoom(ZOOM_STEP), zoomOut = () => zoom(1 / ZOOM_STEP);
  const deselect = () => inspectors.forEach((inspector) => inspector.select(null));
  const reset = () => {
    deselect();
    for (const { view } of charts) view.reset();
  };
  byId("zoom-in").addEventListener("click", zoomIn);
  byId("zoom-out").addEventListener("click", zoomOut);
  byId("reset").addEventListener("click", reset);

  /** @type {Record<string, ((view: View) => void) | undefined>} */
  const actions = {
    "+": zoomIn,
    "=": zoomIn,
    "-": zoomOut,
    "0": reset,
    "/": () => byId("search").focus(),
    Escape: deselect,
    ArrowLeft: (view) => view.pan(PAN_PIXELS, 0),
    ArrowRight: (view) => view.pan(-PAN_PIXELS, 0),
    ArrowUp: (view) => view.pan(0, PAN_PIXELS),
    ArrowDown: (view) => view.pan(0, -PAN_PIXELS),
  };
  document.addEventListener("keydown", (event) => {
    const action = actions[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target === byId("search")) return;
    const focused = charts.find(({ area }) => area === event.target);
    // Elsewhere, the arrows scroll the page.
    if (event.key.startsWith("Arrow") && !focused) return;
    event.preventDefault();
    action((focused || charts[0]).view);
  });
}

/**
 * Ids that contain the query, in any case.
 * @param {string[]} ids
 * @param {string} query
 */
function findIds(ids, query) {
  const pattern = new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
  const found = [];
  for (let buffer = 0; buffer < ids.length; buffer++)
    if (pattern.test(ids[buffer])) found.push(buffer);
  return found;
}

/**
 * Dims the picture's other buffers.
 * @param {Inspector} inspector
 * @param {string} query
 */
function markMatches(inspector, query) {
  const { chart } = inspector, { ids } = chart.plan;
  const found = query ? findIds(ids, query) : [], matches = new Uint8Array(ids.length);
  for (const buffer of found) matches[buffer] = 1;
  chart.matches = query ? matches : null;
  inspector.select(null);
  chart.redrawSoon();
  return found.map((buffer) => ({ inspector, buffer, isEqual: ids[buffer] === query }));
}

/** @param {Inspector[]} inspectors */
function listenToSearch(inspectors) {
  const field = /** @type {HTMLInputElement} */ (byId("search"));
  /** @type {ReturnType<typeof markMatches>} */
  let found = [];
  let position = -1;

  field.addEventListener("input", () => {
    found = inspectors.flatMap((inspector) => markMatches(inspector, field.value));
    found.sort((a, b) => Number(b.isEqual) - Number(a.isEqual));
    position = -1;
    const summary =
      found.length > 0 ? `${formatCount(found.length)} found; Enter zooms in` : "none found";
    byId("matches").textContent = field.value ? summary : "";
  });
  field.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || found.length === 0) return;
    if (event.shiftKey) position = (position > 0 ? position : found.length) - 1;
    else position = (position + 1) % found.length;
    byId("matches").textContent = `${formatCount(position + 1)} of ${formatCount(found.length)}`;
    for (const inspector of inspectors) inspector.select(null);
    found[position].inspector.reveal(found[position].buffer);
  });
}
