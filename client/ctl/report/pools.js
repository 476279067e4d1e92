// What a plan with pools adds to the page: their table, the spill, and a picture for each.
"use strict";

/**
 * The two figures that say how good a plan with pools is.
 * @param {Data} data
 * @param {boolean} isValid
 */
function spillFigures(data, isValid) {
  const spill = BigInt(data.spill);
  const bound = data.spillBound === null ? null : BigInt(data.spillBound);
  const verdict = isValid && spill === bound ? ", the least possible" : "";
  return [
    ["Spill", formatSize(spill), formatAmount(spill, "byte") + verdict],
    ["Spill bound", ...(bound === null
      ? ["–", "no plan for these pools was found"]
      : [formatSize(bound), formatAmount(bound, "byte")])],
  ];
}

/**
 * Puts a copy of an element after it for each further pool, with the ids that partById finds.
 * @param {string} id
 * @param {number} count
 */
function repeatForPools(id, count) {
  for (let index = count - 1; index > 0; index--) {
    const copy = /** @type {HTMLElement} */ (byId(id).cloneNode(true));
    for (const part of [copy, ...Array.from(copy.querySelectorAll("[id]"))]) part.id += `-${index}`;
    byId(id).after(copy);
  }
}

/**
 * @param {Plan} plan
 * @param {number} index
 */
function showPool(plan, index) {
  const pool = /** @type {Pool} */ (plan.pool), { peak } = plan, traffic = BigInt(pool.traffic);
  const capacity = pool.capacity === null ? null : BigInt(pool.capacity);
  const count = plan.ids.length - plan.factIndexes[Fact.external].size;
  byId("pool-rows").append(element("tr", "", element("td", "", pool.name),
    capacity === null ? element("td", "bar") : fillCell(peak, capacity),
    capacity === null ? element("td", "number", "unlimited") : sizeCell(capacity),
    sizeCell(peak), sizeCell(traffic), element("td", "number", formatCount(count))));

  const name = partById("pool-name", index), note = partById("pool-note", index);
  name.hidden = note.hidden = false;
  name.textContent = pool.name;
  note.textContent = [
    `Capacity ${capacity === null ? "unlimited" : formatBytes(capacity)}`,
    `peak ${formatBytes(peak)}`,
    `traffic ${formatBytes(traffic)}`,
  ].join(" · ");
  partById("chart", index).setAttribute("aria-label", `Buffers in ${pool.name}`);
}

/**
 * @param {bigint} peak
 * @param {bigint} capacity
 */
function fillCell(peak, capacity) {
  const excess = peak > capacity ? peak - capacity : 0n;
  const cell = barCell(peak - excess, excess, capacity + excess);
  cell.children[0].append(element("span", "room"));
  return cell;
}

/** @param {Plan[]} plans */
function showPools(plans) {
  byId("pools").hidden = false;
  byId("strategies").hidden = true;
  byId("legend-limit").textContent = "capacity";
  byId("picture").className = "pooled";
  repeatForPools("picture", plans.length);
  repeatForPools("why", plans.length);
  plans.forEach(showPool);
}
