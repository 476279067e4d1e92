// Reads the data that page.c writes.
"use strict";

/**
 * @typedef {{strategy: string, peak: ?string, fragmentation: ?string, remark: string}} Attempt
 * @typedef {{name: string, capacity: ?string, traffic: string}} Pool
 * @typedef {object} Picture
 * @property {?Pool} pool
 * @property {number} fullestColumn
 * @property {string} peak
 * @property {?string} limit where the dashed line is
 * @property {string} live
 * @property {string} buffers
 * @property {string} pieces
 * @property {string} facts
 * @property {string[]} ids
 * @property {Record<number, string>} labels of the buffers that have one
 * @typedef {object} Data
 * @property {string} strategy "file" for offsets that are the file's own
 * @property {boolean} isOneOfManyOrders
 * @property {string} peak
 * @property {string} bound
 * @property {string} noReuse
 * @property {string} spill
 * @property {?string} spillBound
 * @property {string} steps only the first, if each column is one step
 * @property {Picture[]} pictures one for each pool, or a single one
 * @property {string[]} ops
 * @property {Attempt[]} attempts
 * @typedef {{left: number, right: number, bottom: number, top: number}} Area in columns and bytes
 */

const DIGITS = new Uint8Array(128);
[..."ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"].forEach((digit, value) => {
  DIGITS[digit.charCodeAt(0)] = value;
});

/** A list of numbers: doubles to draw with, and the exact values of those that doubles round. */
class Numbers {
  /** @param {string} text */
  constructor(text) {
    const digitAt = (/** @type {number} */ at) => DIGITS[text.charCodeAt(at)];
    let count = 0;
    for (let at = 0; at < text.length; at++) if (digitAt(at) < 32) count++;
    this.values = new Float64Array(count);
    /** @type {Map<number, bigint>} */
    this.large = new Map();

    for (let index = 0, at = 0; index < count; index++) {
      const start = at;
      let value = 0;
      do value = value * 32 + (digitAt(at) & 31);
      while (digitAt(at++) >= 32);
      this.values[index] = value;
      if (value <= Number.MAX_SAFE_INTEGER) continue;
      let exact = 0n;
      for (let i = start; i < at; i++) exact = exact * 32n + BigInt(digitAt(i) & 31);
      this.large.set(index, exact);
    }
  }

  /** @param {number} index */
  exact(index) {
    return this.large.get(index) || BigInt(this.values[index]);
  }
}

/** What few buffers have, in the order of page.c. */
const Fact =
  { external: 0, base: 1, heir: 2, rival: 3, collisionColumn: 4, missedAlignment: 5, windows: 6 };

/** What one picture shows: the whole plan, or one pool's part of it. */
class Plan {
  /**
   * @param {Data} data
   * @param {Picture} picture
   */
  constructor(data, picture) {
    this.data = data;
    this.pool = picture.pool;
    this.ids = picture.ids;
    this.labels = picture.labels;
    this.peak = BigInt(picture.peak);
    this.limit = picture.limit === null ? null : BigInt(picture.limit);
    this.fullestColumn = picture.fullestColumn;
    this.steps = new Numbers(data.steps);
    this.live = new Numbers(picture.live);
    this.columnCount = this.live.values.length;
    this.isToScale = this.steps.values.length === 1;
    /** Four numbers each: size, offset, first column and number of columns. */
    this.buffers = new Numbers(picture.buffers);

    /** Three numbers each: buffer, fact and value. */
    this.facts = new Numbers(picture.facts);
    /** For each fact, where its value is by buffer. */
    this.factIndexes = Object.keys(Fact).map(() => /** @type {Map<number, number>} */ (new Map()));
    const facts = this.facts.values;
    for (let i = 0; i < facts.length; i += 3) this.factIndexes[facts[i + 1]].set(facts[i], i + 2);
    this.colliding = this.factIndexes[Fact.rival];
    this.misaligned = this.factIndexes[Fact.missedAlignment];

    this.pieces = this.readPieces(new Numbers(picture.pieces).values);
  }

  /** The bytes by which a placement exceeds its pool's capacity. */
  get excess() {
    const capacity = this.pool && this.pool.capacity;
    return capacity !== null && this.peak > BigInt(capacity) ? this.peak - BigInt(capacity) : 0n;
  }

  /** @param {Float64Array} numbers five for each piece, relative to its buffer */
  readPieces(numbers) {
    const count = numbers.length / 5;
    const pieces = {
      count,
      buffer: new Uint32Array(count),
      left: new Uint32Array(count),
      right: new Uint32Array(count),
      bottom: new Float64Array(count),
      top: new Float64Array(count),
    };
    for (let i = 0, buffer = 0; i < count; i++) {
      buffer += numbers[5 * i];
      const area = this.area(buffer);
      pieces.buffer[i] = buffer;
      pieces.left[i] = area.left + numbers[5 * i + 1];
      pieces.right[i] = area.right - numbers[5 * i + 2];
      pieces.bottom[i] = area.bottom + numbers[5 * i + 3];
      pieces.top[i] = area.top - numbers[5 * i + 4];
    }
    return pieces;
  }

  /**
   * @param {number} buffer
   * @returns {Area}
   */
  area(buffer) {
    const values = this.buffers.values, at = 4 * buffer;
    const bottom = values[at + 1], left = values[at + 2];
    return { left, right: left + values[at + 3], bottom, top: bottom + values[at] };
  }

  /** @param {number} buffer */
  size(buffer) {
    return this.buffers.exact(4 * buffer);
  }

  /** @param {number} buffer */
  offset(buffer) {
    return this.buffers.exact(4 * buffer + 1);
  }

  /**
   * @param {number} buffer
   * @param {number} fact
   * @returns {?bigint}
   */
  fact(buffer, fact) {
    const index = this.factIndexes[fact].get(buffer);
    return index === undefined ? null : this.facts.exact(index);
  }

  /**
   * The first step of a column.
   * @param {number} column
   */
  step(column) {
    return this.isToScale ? this.steps.exact(0) + BigInt(column) : this.steps.exact(column);
  }

  /**
   * In a graph, the op that runs there.
   * @param {number} column
   * @returns {string | undefined}
   */
  op(column) {
    return this.data.ops[Number(this.step(column)) - 1];
  }

  /**
   * The pieces that are live there.
   * @param {number} column
   */
  piecesAt(column) {
    const { count, left, right } = this.pieces;
    const found = [];
    for (let i = 0; i < count; i++) if (left[i] <= column && column < right[i]) found.push(i);
    return found;
  }
}
