// The figures above the chart and the strategies below it.
"use strict";

const INVALID = ["–", "the placement is invalid"];

/**
 * @param {Plan[]} plans
 * @param {(plan: Plan) => number} count
 */
function total(plans, count) {
  return plans.reduce((sum, plan) => sum + count(plan), 0);
}

/**
 * The two figures that say how good a plan without pools is.
 * @param {Data} data
 * @param {boolean} isValid
 */
function boundFigures(data, isValid) {
  const bound = BigInt(data.bound), fragmentation = BigInt(data.peak) - bound;
  const verdict = fragmentation === 0n
    ? "the plan is optimal" : `${formatShare(fragmentation, bound, 2)} over the bound`;
  return [
    ["Lower bound", formatSize(bound), formatAmount(bound, "byte")],
    ["Fragmentation", ...(isValid ? [formatSize(fragmentation), verdict] : INVALID)],
  ];
}

/** @param {Plan[]} plans */
function showFigures(plans) {
  const { data, pool } = plans[0], peak = BigInt(data.peak), noReuse = BigInt(data.noReuse);
  const isValid = describeFaults(plans).length === 0;
  const saving = noReuse > peak ? noReuse - peak : 0n;
  const figures = [
    [pool ? "Sum of the peaks" : "Peak", formatSize(peak), formatAmount(peak, "byte")],
    ...(pool ? spillFigures(data, isValid) : boundFigures(data, isValid)),
    ["Saving", ...(isValid
      ? [formatShare(saving, noReuse, 1), `of ${formatSize(noReuse)} with no reuse`] : INVALID)],
  ];
  for (const [label, value, detail] of figures) {
    byId("figures").append(element("div", "", element("dt", "", label),
                                   element("dd", "value", value), element("dd", "detail", detail)));
  }
  byId("subtitle").textContent = [
    formatAmount(total(plans, ({ ids }) => ids.length), "buffer"),
    ...(pool ? [formatAmount(plans.length, "pool")] : []),
    ...(data.ops.length > 0 ? [formatAmount(data.ops.length, "op")] : []),
    data.strategy === "file" ? "at the file's own offsets" : `strategy ${data.strategy}`,
  ].join(" · ");
  byId("order-notice").hidden = !data.isOneOfManyOrders;
}

/**
 * @param {Attempt} attempt
 * @param {bigint} bound
 * @param {bigint} full
 */
function attemptCells(attempt, bound, full) {
  if (attempt.peak === null || attempt.fragmentation === null) {
    const cell = element("td", "detail", attempt.remark);
    cell.setAttribute("colspan", "4");
    return [cell];
  }
  const peak = BigInt(attempt.peak), fragmentation = BigInt(attempt.fragmentation);
  const excess = attempt.remark || `+${formatShare(fragmentation, bound, 2)}`;
  return [barCell(peak - fragmentation, fragmentation, full), sizeCell(peak),
          sizeCell(fragmentation), element("td", "number", excess)];
}

/** @param {Plan} plan */
function showStrategies(plan) {
  const { attempts, strategy } = plan.data, bound = BigInt(plan.data.bound);
  // Without reuse the peak may be many times the others, and would flatten their bars.
  const highest = Math.max(0, ...attempts.map((attempt) =>
    attempt.strategy === "basic" ? 0 : Number(attempt.peak)));
  const full = BigInt(Math.ceil(1.25 * highest));
  for (const attempt of attempts) {
    const row = element("tr", attempt.strategy === strategy ? "drawn" : "",
                        element("td", "", attempt.strategy),
                        ...attemptCells(attempt, bound, full));
    byId("strategy-rows")[attempt.strategy === "file" ? "prepend" : "append"](row);
  }
  byId("strategies-note").textContent =
    (strategy === "file" ? "What memplan gets with the file's offsets ignored. " : "") +
    "Fragmentation is the peak minus the bound." +
    (Number(bound) > plan.live.values[plan.fullestColumn]
      ? " The bound is above the most bytes that are live at once, since it is proved that no " +
        "plan packs them without holes." : "");
}
