// Numbers as text, and text as elements. Ids reach the page only as text nodes.
"use strict";

const UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
const GROUPED = new Intl.NumberFormat("en-US");

/**
 * "1,378"
 * @param {bigint | number} count
 */
function formatCount(count) {
  return GROUPED.format(count);
}

/**
 * "1 buffer"
 * @param {bigint | number} count
 * @param {string} noun
 */
function formatAmount(count, noun) {
  return `${formatCount(count)} ${noun}${Number(count) === 1 ? "" : "s"}`;
}

/**
 * The index of the largest unit that is not above it.
 * @param {number} bytes
 */
function unitOf(bytes) {
  let unit = 0;
  while (bytes >= 1024 ** (unit + 1)) unit++;
  return unit;
}

/**
 * "229.9 MiB", rounded as memplanctl rounds it: a half goes to the even digit.
 * @param {bigint | number} bytes
 */
function formatSize(bytes) {
  let unit = unitOf(Number(bytes));
  if (unit === 0) return `${bytes} B`;
  if (Number(bytes) / 1024 ** unit >= 1023.95) unit++;
  const scaled = Number(bytes) / 1024 ** unit;
  return `${(scaled % 1 === 0.25 ? scaled - 0.05 : scaled).toFixed(1)} ${UNITS[unit]}`;
}

/**
 * "241,098,152 bytes (229.9 MiB)"
 * @param {bigint} bytes
 */
function formatBytes(bytes) {
  return formatAmount(bytes, "byte") + (bytes < 1024n ? "" : ` (${formatSize(bytes)})`);
}

/**
 * @param {bigint} part
 * @param {bigint} whole
 * @param {number} decimals
 */
function formatShare(part, whole, decimals) {
  return `${(whole > 0n ? (100 * Number(part)) / Number(whole) : 0).toFixed(decimals)}%`;
}

/**
 * "3 to 7", with both included.
 * @param {bigint} lower
 * @param {bigint} upper
 */
function formatRange(lower, upper) {
  return formatCount(lower) + (upper - lower > 1n ? ` to ${formatCount(upper - 1n)}` : "");
}

/**
 * @param {Plan} plan
 * @param {{left: number, right: number}} columns
 */
function formatSteps(plan, { left, right }) {
  return formatRange(plan.step(left), plan.step(right));
}

/** @param {Plan} plan */
function inPool({ pool }) {
  return pool ? ` in ${pool.name}` : "";
}

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * An element that each pool has a copy of. Those of the first keep their ids.
 * @param {string} id
 * @param {number} index the pool's
 */
function partById(id, index) {
  return byId(index > 0 ? `${id}-${index}` : id);
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}
