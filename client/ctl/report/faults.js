// What is wrong with a placement.
"use strict";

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
}

/**
 * @param {Inspector} inspector
 * @param {Collision} collision
 */
function collisionCells(inspector, collision) {
  const { plan } = inspector.chart, { buffer, rival, area, from, to } = collision;
  return [
    bufferCell(inspector, buffer),
    element("td", "words", `shares ${formatAmount(to - from, "byte")} with`),
    bufferCell(inspector, rival),
    element("td", "number", formatSteps(plan, area)),
    linkCell(inspector, "number", formatRange(from, to) + inPool(plan),
             () => inspector.reveal({ buffer, column: null, collision, near: area })),
  ];
}

/**
 * @param {Inspector} inspector
 * @param {number} buffer
 */
function misalignmentCells(inspector, buffer) {
  const { plan } = inspector.chart, offset = plan.offset(buffer);
  const alignment = formatCount(plan.fact(buffer, Fact.missedAlignment) || 0);
  return [
    bufferCell(inspector, buffer),
    element("td", "words", `is not aligned to ${alignment}`),
    element("td", ""),
    element("td", "number", formatSteps(plan, plan.area(buffer))),
    element("td", "number", formatRange(offset, offset + plan.size(buffer)) + inPool(plan)),
  ];
}

/** @param {Inspector[]} inspectors */
function listFaults(inspectors) {
  const rows = inspectors.flatMap((inspector) => {
    const { collisions, misaligned } = inspector.chart.plan;
    return [
      ...collisions.map((collision) => () => collisionCells(inspector, collision)),
      ...[...misaligned.keys()].map((buffer) => () => misalignmentCells(inspector, buffer)),
    ];
  });
  fillTable(byId("fault-rows"), rows.length, (row) => rows[row]());
}
