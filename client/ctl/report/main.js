// Puts the page together. It comes last of the scripts, which the build joins into one.
"use strict";

/** @param {Chart} chart */
function showRange({ plan, view: { shown } }) {
  const steps = formatSteps(plan.step(Math.floor(shown.left)), plan.step(Math.ceil(shown.right)));
  const bottom = BigInt(Math.floor(shown.bottom)), top = BigInt(Math.ceil(shown.top));
  const end = bottom < plan.peak && plan.peak < top ? plan.peak : top;
  const offsets = `${formatCount(bottom)} to ${formatCount(end)}`;
  byId("range").textContent =
    plan.ids.length === 0 ? "No buffers" : `Steps ${steps} · offsets ${offsets}`;
}

function start() {
  const plan = new Plan(JSON.parse(byId("data").textContent || ""));
  const chart = new Chart(plan), inspector = new Inspector(chart);
  showFigures(plan);
  showStrategies(plan);
  showLargest(plan, inspector);
  showFaults(plan, inspector);

  chart.onDrawn = () => {
    showRange(chart);
    inspector.update();
  };
  listenToPointer(chart, inspector);
  listenToKeysAndButtons(chart.view, inspector);
  listenToSearch(chart, inspector);
  const redraw = () => chart.redrawSoon();
  addEventListener("resize", redraw);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
  chart.draw();
  return chart;
}

/** For the browser's console. */
const memplanChart = start();
