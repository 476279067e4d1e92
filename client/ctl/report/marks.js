// What the chart points out, at a size that can be seen however small the thing is.
"use strict";

const LEAST_PIXELS = 3;
const TAB_HEIGHT = 7;
const RING_RADIUS = 9;
/** More rings than this would hide the picture. */
const MAX_RINGS = 200;

/**
 * Grown about its middle.
 * @param {number} start
 * @param {number} length
 */
function visibleSpan(start, length) {
  const grown = Math.max(length, LEAST_PIXELS);
  return [Math.round(start + (length - grown) / 2), Math.round(grown)];
}

/**
 * A band over each run of columns, with a tab above it. Bands that would touch are one.
 * @param {CanvasRenderingContext2D} context
 * @param {View} view
 * @param {ArrayLike<number>} runs the first column and the end of each, in order
 * @param {string} colour
 */
function drawBands(context, view, runs, colour) {
  const { frame, shown } = view;
  /** @type {number[][]} */
  const bands = [];
  for (let i = 0; i < runs.length; i += 2) {
    const left = Math.max(runs[i], shown.left), right = Math.min(runs[i + 1], shown.right);
    if (left >= right) continue;
    const last = bands[bands.length - 1];
    if (last && view.x(left) - last[1] < LEAST_PIXELS) last[1] = view.x(right);
    else bands.push([view.x(left), view.x(right)]);
  }
  for (const [left, right] of bands) {
    const [x, width] = visibleSpan(left, right - left);
    context.fillStyle = colour + (width > 4 * LEAST_PIXELS ? "20" : "50");
    context.fillRect(x, frame.y, width, frame.height);
    context.fillStyle = colour;
    context.fillRect(x, frame.y - TAB_HEIGHT, width, TAB_HEIGHT);
  }
}

/**
 * Larger collisions show by the painter's colours alone.
 * @param {CanvasRenderingContext2D} context
 * @param {View} view
 * @param {Collision[]} collisions
 * @param {Theme} theme
 */
function drawSmallCollisions(context, view, collisions, theme) {
  context.fillStyle = theme("colliding");
  context.strokeStyle = theme("text");
  context.lineWidth = 2;
  context.setLineDash([]);
  let rings = 0;
  for (const { area } of collisions) {
    const box = overlaps(area, view.shown) && view.box(area);
    if (!box || Math.min(box.width, box.height) >= RING_RADIUS) continue;
    const [x, width] = visibleSpan(box.x, box.width), [y, height] = visibleSpan(box.y, box.height);
    context.fillRect(x, y, width, height);
    if (++rings > MAX_RINGS) continue;
    context.beginPath();
    context.arc(x + width / 2, y + height / 2, RING_RADIUS, 0, 2 * Math.PI);
    context.stroke();
  }
}
