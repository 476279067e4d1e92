// Puts the page together. It comes last of the scripts, which the build joins into one.
"use strict";

/**
 * @param {Plan} plan
 * @param {Area} shown
 */
function describeOffsets(plan, shown) {
  const bottom = BigInt(Math.floor(shown.bottom)), top = BigInt(Math.ceil(shown.top));
  const end = bottom < plan.peak && plan.peak < top ? plan.peak : top;
  return `offsets ${formatCount(bottom)} to ${formatCount(end)}`;
}

/** @param {Chart[]} charts */
function showRange(charts) {
  const { plan, view: { shown } } = charts[0];
  const steps = formatSteps(plan.step(Math.floor(shown.left)), plan.step(Math.ceil(shown.right)));
  byId("range").textContent = charts.every((chart) => chart.plan.ids.length === 0) ? "No buffers" :
    `Steps ${steps}${plan.pool ? "" : ` · ${describeOffsets(plan, shown)}`}`;
}

function start() {
  const data = /** @type {Data} */ (JSON.parse(byId("data").textContent || ""));
  const plans = data.pictures.map((picture) => new Plan(data, picture));
  if (plans[0].pool) showPools(plans);
  else showStrategies(plans[0]);
  showFigures(plans);
  showVerdict(plans);

  const charts = plans.map((plan, index) => new Chart(plan, index));
  const inspectors = charts.map((chart) => new Inspector(chart));
  for (const inspector of inspectors) {
    const { chart } = inspector;
    showLargest(inspector);
    listFaults(inspector);
    listenToPointer(inspector);
    chart.onMoved = () => charts.forEach(({ view }) => view.follow(chart.view));
    chart.onDrawn = () => {
      showRange(charts);
      inspector.update();
    };
  }
  listenToKeysAndButtons(inspectors);
  listenToSearch(inspectors);
  const redraw = () => charts.forEach((chart) => chart.redrawSoon());
  addEventListener("resize", redraw);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
  for (const chart of charts) chart.draw();
  return charts;
}

/** For the browser's console. */
const memplanCharts = start();
