// The axes and their ticks.
"use strict";

/**
 * The least of 1, 2, 5, 10, 20 and so on that is not below it.
 * @param {number} least
 */
function roundInterval(least) {
  const power = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) || 10);
}

/** @param {number} bytes */
function formatTick(bytes) {
  const unit = unitOf(bytes);
  return `${Number((bytes / 1024 ** unit).toFixed(3))} ${UNITS[unit]}`;
}

/**
 * Where labels would need many digits to differ, they count from the lowest tick.
 * @param {CanvasRenderingContext2D} context
 * @param {View} view
 * @param {Theme} theme
 */
function drawOffsetAxis(context, view, theme) {
  const { frame, shown } = view;
  const interval = 2 ** Math.max(0, Math.ceil(Math.log2((view.bytes * 44) / frame.height)));
  const first = Math.ceil(shown.bottom / interval) * interval;
  const origin = interval < 1024 ** unitOf(shown.top) / 8 ? first : 0;
  context.textAlign = "right";
  for (let offset = first; offset <= shown.top; offset += interval) {
    const y = Math.round(view.y(offset));
    context.fillStyle = theme("line");
    context.fillRect(frame.x - 4, y, frame.width + 4, 1);
    context.fillStyle = theme("muted");
    const label = (origin > 0 ? "+" : "") + formatTick(offset - origin);
    context.fillText(label, frame.x - 8, y, frame.x - 8);
  }
  context.textAlign = "left";
  context.fillStyle = theme("muted");
  context.fillText(origin > 0 ? `offset, from ${formatCount(BigInt(origin))}` : "offset", 0, 8);
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Plan} plan
 * @param {View} view
 * @param {Theme} theme
 */
function drawStepAxis(context, plan, view, theme) {
  const { frame, shown } = view, base = frame.y + frame.height;
  const widest = context.measureText(formatCount(plan.step(plan.columnCount))).width;
  const interval = roundInterval((view.columns * (widest + 44)) / frame.width);
  const phase = plan.isToScale ? Number(plan.step(0) % BigInt(interval)) : 0;
  const first = Math.ceil((shown.left + phase) / interval) * interval - phase;
  context.textAlign = "center";
  for (let column = first; column <= shown.right; column += interval) {
    const x = Math.round(view.x(column)), label = formatCount(plan.step(column));
    const half = context.measureText(label).width / 2;
    context.fillStyle = theme("line");
    context.fillRect(x, base, 1, 5);
    context.fillStyle = theme("muted");
    const lastCentre = frame.x + frame.width + 8 - half;
    context.fillText(label, Math.max(half, Math.min(x, lastCentre)), base + 15);
  }
  context.fillStyle = theme("muted");
  const title = plan.isToScale ? "step" : "step (not to scale)";
  context.fillText(title, frame.x + frame.width / 2, base + 32);
}
