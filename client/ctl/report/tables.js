// The figures above the chart and the tables below it.
"use strict";

const LARGEST_SHOWN = 9;
const FAULTS_SHOWN = 200;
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
 * @param {bigint} needed
 * @param {bigint} fragmented
 * @param {bigint} full
 */
function barCell(needed, fragmented, full) {
  const parts = [element("span", "needed"), element("span", "fragmented")];
  parts[0].style.flex = `0 0 ${formatShare(needed, full, 2)}`;
  parts[1].style.flex = `0 0 ${formatShare(fragmented, full, 2)}`;
  return element("td", "bar", element("div", needed + fragmented > full ? "cut" : "", ...parts));
}

/** @param {bigint} bytes */
function sizeCell(bytes) {
  const cell = element("td", "number", formatSize(bytes));
  cell.title = formatAmount(bytes, "byte");
  return cell;
}

/**
 * @param {Inspector} inspector
 * @param {number} buffer
 */
function bufferCell(inspector, buffer) {
  const { plan } = inspector.chart;
  const button = element("button", "", plan.ids[buffer]);
  button.title = plan.ids[buffer];
  button.addEventListener("click", () => inspector.reveal(buffer));
  return element("td", "", button);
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

/** @param {Inspector} inspector */
function showLargest(inspector) {
  const { plan, index } = inspector.chart, rows = partById("largest-rows", index);
  const column = plan.fullestColumn, live = plan.live.exact(column), op = plan.op(column);
  const { buffer, bottom, top } = plan.pieces, sizes = plan.buffers.values;
  // What is left of a buffer that is being overwritten in place counts only in part.
  const isWhole = (/** @type {number} */ piece) => {
    const area = plan.area(buffer[piece]);
    return bottom[piece] === area.bottom && top[piece] === area.top;
  };
  const sizeOf = (/** @type {number} */ piece) =>
    isWhole(piece) ? sizes[4 * buffer[piece]] : top[piece] - bottom[piece];
  const pieces = plan.piecesAt(column).map((piece) => ({ piece, size: sizeOf(piece) }));
  pieces.sort((a, b) => b.size - a.size);

  partById("fullest-note", index).textContent = pieces.length === 0 ? "No bytes are ever live." :
    `Step ${formatCount(plan.step(column))}${op === undefined ? "" : ` (${shorten(op)})`} has ` +
    `${formatSize(live)} live in ${formatAmount(pieces.length, "buffer")}.`;
  for (const { piece, size } of pieces.slice(0, LARGEST_SHOWN)) {
    const bytes = isWhole(piece) ? plan.size(buffer[piece]) : BigInt(size);
    rows.append(element("tr", "", bufferCell(inspector, buffer[piece]),
      barCell(bytes, 0n, BigInt(pieces[0].size)), sizeCell(bytes),
      element("td", "number", formatShare(bytes, live, 1))));
  }
}

/**
 * A clause for each kind of fault that a placement has.
 * @param {Plan[]} plans
 */
function describeFaults(plans) {
  const colliding = total(plans, (plan) => plan.colliding.size);
  const misaligned = total(plans, (plan) => plan.misaligned.size);
  return [
    colliding > 0 ? `${formatCount(colliding)} buffers collide` : "",
    misaligned > 0 ? `${formatAmount(misaligned, "offset")} misaligned` : "",
    ...plans.map(({ pool, excess }) => pool && excess > 0n
      ? `${pool.name} is ${formatAmount(excess, "byte")} over its capacity` : ""),
  ].filter(Boolean);
}

/** @param {Plan[]} plans */
function showVerdict(plans) {
  const faults = describeFaults(plans);
  const colliding = Math.max(...plans.map((plan) => plan.colliding.size));
  const misaligned = Math.max(...plans.map((plan) => plan.misaligned.size));
  byId("verdict").hidden = faults.length === 0;
  byId("verdict").textContent = `This placement is invalid: ${faults.join(", ")}.`;
  byId("faults").hidden = colliding + misaligned === 0;
  byId("legend-colliding").hidden = colliding === 0;
  byId("legend-misaligned").hidden = misaligned === 0;
  const isCut = Math.max(colliding, misaligned) > FAULTS_SHOWN;
  byId("faults-note").textContent = "A buffer may collide with more than the one named here." +
    (isCut ? ` Only the first ${FAULTS_SHOWN} of a kind are listed; all are marked above.` : "");
}

/** @param {Inspector} inspector */
function listFaults(inspector) {
  const { plan } = inspector.chart, { colliding, misaligned } = plan;
  const where = plan.pool ? ` in ${plan.pool.name}` : "";
  /** @type {(buffer: number, fault: string, other: Node, step: string) => void} */
  const addRow = (buffer, fault, other, step) => byId("fault-rows").append(
    element("tr", "", bufferCell(inspector, buffer), element("td", "", fault), other,
            element("td", "number", step),
            element("td", "number", formatCount(plan.offset(buffer)) + where)));
  for (const buffer of [...colliding.keys()].slice(0, FAULTS_SHOWN)) {
    const rival = bufferCell(inspector, Number(plan.fact(buffer, Fact.rival)));
    const step = plan.step(Number(plan.fact(buffer, Fact.collisionColumn)));
    addRow(buffer, "shares bytes with", rival, formatCount(step));
  }
  for (const buffer of [...misaligned.keys()].slice(0, FAULTS_SHOWN)) {
    const alignment = formatCount(plan.fact(buffer, Fact.missedAlignment) || 0);
    addRow(buffer, `is not aligned to ${alignment}`, element("td", ""), "");
  }
}
