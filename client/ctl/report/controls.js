// The keyboard and the buttons.
"use strict";

const ZOOM_STEP = 2;
const PAN_PIXELS = 80;

/**
 * Keys for the picture that has the focus. Elsewhere, the arrows scroll the page.
 * @type {Record<string, ((view: View, inspector: Inspector) => void) | undefined>}
 */
const PICTURE_KEYS = {
  ArrowLeft: (view) => view.pan(PAN_PIXELS, 0),
  ArrowRight: (view) => view.pan(-PAN_PIXELS, 0),
  ArrowUp: (view) => view.pan(0, PAN_PIXELS),
  ArrowDown: (view) => view.pan(0, -PAN_PIXELS),
  "Shift+ArrowLeft": (view) => view.zoom(1 / ZOOM_STEP, 1),
  "Shift+ArrowRight": (view) => view.zoom(ZOOM_STEP, 1),
  "Shift+ArrowUp": (view) => view.zoom(1, ZOOM_STEP),
  "Shift+ArrowDown": (view) => view.zoom(1, 1 / ZOOM_STEP),
  n: (_, inspector) => inspector.walk(1),
  p: (_, inspector) => inspector.walk(-1),
  Escape: (_, inspector) => inspector.kept ? inspector.keep(null) : inspector.chart.area.blur(),
};

/**
 * @param {Inspector[]} inspectors
 * @param {() => void} reset
 */
function listenToKeysAndButtons(inspectors, reset) {
  // The other pictures follow the first one's steps.
  const zoom = (/** @type {number} */ factor) =>
    inspectors.forEach(({ chart }, index) => chart.view.zoom(index === 0 ? factor : 1, factor));
  const zoomIn = () => zoom(ZOOM_STEP), zoomOut = () => zoom(1 / ZOOM_STEP);
  byId("zoom-in").addEventListener("click", zoomIn);
  byId("zoom-out").addEventListener("click", zoomOut);
  byId("reset").addEventListener("click", reset);

  /** @type {Record<string, (() => void) | undefined>} */
  const pageKeys = {
    "+": zoomIn,
    "=": zoomIn,
    "-": zoomOut,
    "0": reset,
    "/": () => byId("search").focus(),
    Escape: () => inspectors[0].keep(null),
  };
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target === byId("search")) return;
    const target = /** @type {Node} */ (event.target);
    const focused = inspectors.find(({ chart }) => chart.area.contains(target));
    const ofPicture = PICTURE_KEYS[(event.shiftKey ? "Shift+" : "") + event.key];
    const ofPage = pageKeys[event.key];
    if (focused && ofPicture) {
      // The details' own button may be about to go.
      focused.chart.area.focus();
      ofPicture(focused.chart.view, focused);
    } else if (ofPage) {
      ofPage();
    } else {
      return;
    }
    event.preventDefault();
  });
}
