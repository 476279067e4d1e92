// Why the peak is what it is. The answer is memplanctl explain's; this only lays it out.
"use strict";

/** @param {Explanation} explanation */
function describeFullSteps({ stepCount, mostLive, exceeded }) {
  const count = BigInt(stepCount), most = formatBytes(BigInt(mostLive));
  const steps = `${formatAmount(count, "step")} ${count === 1n ? "has" : "have"}`;
  if (exceeded !== null) {
    return `${steps} more live than the capacity, ${formatBytes(BigInt(exceeded))}. ` +
      `The most is ${most}.`;
  }
  return count === 0n ? "No bytes are ever live." : `${steps} the most live, ${most}.`;
}

/**
 * @param {Plan} plan
 * @param {number} op
 */
function opCell(plan, op) {
  const cell = element("td", "name", plan.ops.short(op)), result = plan.resultOf(op);
  if (result !== undefined)
    cell.append(element("span", "detail", `writes ${plan.names.short(result)}`));
  return cell;
}

/**
 * @param {Inspector} inspector
 * @param {Explanation} explanation
 */
function showFullSteps(inspector, explanation) {
  const { plan, index } = inspector.chart, { fullSteps } = plan, ops = new Words(explanation.ops);
  const isOverfull = explanation.exceeded !== null;
  partById("full", index).hidden = false;
  partById("full-title", index).textContent =
    (isOverfull ? "Steps over the capacity" : "The fullest steps") + inPool(plan);
  partById("full-note", index).textContent =
    [describeFullSteps(explanation), ...explanation.remarks].join(" ");
  if (fullSteps.length > 0) byId("legend-full").hidden = false;
  if (isOverfull) byId("legend-full").textContent = "fullest or overfull steps";
  const hasOps = plan.ops.ids.length + ops.words.length > 0;
  partById("full-op", index).hidden = !hasOps;
  fillTable(partById("full-rows", index), fullSteps.length / 2, (row) => {
    const left = fullSteps[2 * row], right = fullSteps[2 * row + 1], op = plan.opAt(left);
    const name = op === null ? element("td", "name", ops.at(row) || "") : opCell(plan, op);
    return [
      linkCell(inspector, "", formatSteps(plan, { left, right }),
               () => inspector.revealStep(left, op)),
      ...(hasOps ? [name] : []),
      sizeCell(plan.live.exact(left)),
    ];
  });
}

/**
 * @param {Inspector} inspector
 * @param {Explanation} explanation
 */
function showShrink(inspector, explanation) {
  const { plan, index } = inspector.chart;
  const numbers = new Numbers(explanation.shrink), count = numbers.values.length / 3;
  const aim = explanation.exceeded === null ? "fall" : "fit";
  partById("shrink", index).hidden = count === 0;
  partById("shrink-title", index).append(inPool(plan));
  partById("shrink-note", index).textContent =
    `Without ${count === 1 ? "this buffer" : `these ${formatCount(count)} buffers`}, the most ` +
    `live would be ${formatBytes(BigInt(explanation.mostLiveWithout))}.` +
    (count === 1 ? "" : ` With any one of them left as it is, it would not ${aim}.`);
  fillTable(partById("shrink-rows", index), count, (row) => {
    const [buffer, heirs] = numbers.values.subarray(3 * row), bytes = numbers.exact(3 * row + 2);
    const name = bufferCell(inspector, buffer);
    const writer = plan.usesOf(buffer).find(({ isWritten }) => isWritten);
    if (writer) name.append(element("span", "detail", `written by ${plan.ops.short(writer.op)}`));
    if (heirs > 0)
      name.append(element("span", "detail", `with ${formatAmount(heirs, "tensor")} in its place`));
    return [name, barCell(bytes, 0n, numbers.exact(2)), sizeCell(bytes)];
  });
}

/** @param {Lever[]} levers */
function showLevers(levers) {
  byId("levers").hidden = false;
  fillTable(byId("lever-rows"), levers.length, (row) => {
    const { options, peak, outcome, demand } = levers[row];
    return [
      element("td", "words", ...options.split(/(?= --)/).map((each) => element("code", "", each))),
      peak === null ? element("td", "number", "–") : sizeCell(BigInt(peak)),
      element("td", "", outcome),
      element("td", "words", demand),
    ];
  });
}

/** @param {Inspector} inspector */
function showExplanation(inspector) {
  const { explanation } = inspector.chart.plan;
  showFullSteps(inspector, explanation);
  showShrink(inspector, explanation);
  if (explanation.levers.length > 0) showLevers(explanation.levers);
}
