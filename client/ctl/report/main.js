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
  const steps = formatSteps(plan, { left: Math.floor(shown.left), right: Math.ceil(shown.right) });
  byId("range").textContent = charts.every((chart) => chart.plan.ids.length === 0) ? "No buffers" :
    `Steps ${steps}${plan.pool ? "" : ` · ${describeOffsets(plan, shown)}`}`;
}

function start() {
  const data = /** @type {Data} */ (JSON.parse(byId("data").textContent || ""));
  const ops = new Names(data.ops, new Words(data.opTypes));
  const plans = data.pictures.map((picture) => new Plan(data, picture, ops));
  if (plans[0].pool) showPools(plans);
  else showStrategies(plans[0]);
  showFigures(plans);
  showVerdict(plans);

  const charts = plans.map((plan, index) => new Chart(plan, index));
  /** @type {Inspector[]} */
  const inspectors = [];
  for (const chart of charts) inspectors.push(new Inspector(chart, inspectors));
  inspectors.forEach(showExplanation);
  listFaults(inspectors);
  document.querySelectorAll("table").forEach(listenToTable);

  const search = new Search(inspectors);
  const reset = () => {
    search.clear();
    for (const { view } of charts) view.reset();
  };
  for (const inspector of inspectors) {
    const { chart } = inspector;
    listenToPointer(inspector, reset);
    chart.onMoved = () => charts.forEach(({ view }) => view.follow(chart.view));
    chart.onDrawn = () => {
      showRange(charts);
      inspector.update();
    };
  }
  listenToKeysAndButtons(inspectors, reset);
  const redraw = () => charts.forEach((chart) => chart.redrawSoon());
  addEventListener("resize", redraw);
  addEventListener("resize", fitTables);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
  fitTables();
  for (const chart of charts) chart.draw();
  return charts;
}

/** For the browser's console. */
const memplanCharts = start();
