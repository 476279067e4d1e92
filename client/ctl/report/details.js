// What is said about a buffer, a step or an op: rows of a label and a value.
"use strict";

const MAX_LISTED = 6;

/**
 * One to a line.
 * @template T
 * @param {string} label
 * @param {T[]} items
 * @param {(item: T) => string} describe
 * @returns {string[][]} no row if there are no items
 */
function listRow(label, items, describe) {
  const lines = items.slice(0, MAX_LISTED).map(describe);
  if (items.length > MAX_LISTED) lines.push(`and ${formatCount(items.length - MAX_LISTED)} more`);
  return lines.length > 0 ? [[label, lines.join("\n")]] : [];
}

/** @param {string} gap such as "3-7" or "3-7@0:64" */
function describeGap(gap) {
  const [lower, upper, from, to] = gap.split(/[-@:]/).map(BigInt);
  return `step${upper - lower > 1n ? "s" : ""} ${formatRange(lower, upper)}` +
    (from < to ? `, but for its bytes ${formatRange(from, to)}` : "");
}

/**
 * @param {Plan} plan
 * @param {number} buffer
 */
function describeUses(plan, buffer) {
  const uses = plan.usesOf(buffer), label = plan.names.kinds.at(buffer);
  const name = (/** @type {{op: number}} */ { op }) => plan.ops.short(op);
  return [
    ...(label === undefined ? [] : [["allocated by", label]]),
    ...listRow("written by", uses.filter(({ isWritten }) => isWritten), name),
    ...listRow("read by", uses.filter(({ isWritten }) => !isWritten), name),
    ...listRow("gaps", buffer in plan.gaps ? plan.gaps[buffer].split(" ") : [], describeGap),
  ];
}

/**
 * @param {Plan} plan
 * @param {number} buffer
 */
function describeSharing(plan, buffer) {
  const base = plan.fact(buffer, Fact.base), heir = plan.fact(buffer, Fact.heir), rows = [];
  if (base !== null) rows.push(["view of", plan.names.short(Number(base))]);
  if (heir !== null) rows.push(["overwritten by", plan.names.short(Number(heir))]);
  const lead = heir === null ? 0n : plan.offset(buffer) - plan.offset(Number(heir));
  if (lead > 0n) rows.push(["overlap", `that starts ${formatBytes(lead)} lower`]);
  return rows;
}

/**
 * @param {Plan} plan
 * @param {number} buffer
 * @param {Collision | undefined} collision
 */
function describeBuffer(plan, buffer, collision) {
  const isExternal = plan.isExternal(buffer);
  const rows = [
    ["size", formatBytes(plan.size(buffer))],
    ...(plan.pool && !isExternal ? [["pool", plan.pool.name]] : []),
    ["offset", isExternal ? "none: it is external" : formatCount(plan.offset(buffer))],
    ["steps", formatSteps(plan, plan.area(buffer))],
    ...describeUses(plan, buffer),
    ...describeSharing(plan, buffer),
  ];
  if (collision) {
    const other = collision.buffer === buffer ? collision.rival : collision.buffer;
    rows.push(["collides with", plan.names.short(other)],
              ["on bytes", formatRange(collision.from, collision.to)],
              ["in steps", formatSteps(plan, collision.area)]);
  }
  const alignment = plan.fact(buffer, Fact.missedAlignment);
  if (alignment !== null) rows.push(["misaligned", `not a multiple of ${formatCount(alignment)}`]);
  return rows;
}

/**
 * @param {Plan} plan
 * @param {number} column
 */
function describeColumn(plan, column) {
  const op = plan.opAt(column), steps = formatSteps(plan, { left: column, right: column + 1 });
  return [
    ["at step", op === null ? steps : `${steps}: ${plan.ops.short(op)}`],
    ["live", formatBytes(plan.live.exact(column))],
  ];
}

/**
 * @param {Plan[]} plans
 * @param {number} op
 */
function describeOp(plans, op) {
  /** @type {{plan: Plan, buffer: number}[][]} */
  const [read, written] = [[], []];
  for (const plan of plans) {
    for (let buffer = 0; buffer < plan.ids.length; buffer++) {
      for (const use of plan.usesOf(buffer))
        if (use.op === op) (use.isWritten ? written : read).push({ plan, buffer });
    }
  }
  /** @type {(each: {plan: Plan, buffer: number}) => string} */
  const name = ({ plan, buffer }) =>
    `${plan.names.short(buffer)}: ${formatSize(plan.size(buffer))}`;
  const column = plans[0].columnOf(op);
  const live = column === null ? 0n : plans.reduce((sum, { live }) => sum + live.exact(column), 0n);
  return [["step", formatCount(op + 1)], ["live", formatBytes(live)],
          ...listRow("reads", read, name), ...listRow("writes", written, name)];
}
