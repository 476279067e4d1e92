// Reads the data that page_data.c writes.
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
 * @property {WordList} labels
 * @property {Record<number, string>} gaps of the buffers that have any, as in a CSV
 * @property {string} uses
 * @property {string} collisions
 * @property {Explanation} explanation
 * @typedef {{options: string, demand: string, peak: ?string, outcome: string}} Lever
 * @typedef {object} Explanation
 * @property {string} stepCount
 * @property {string} mostLive
 * @property {string} mostLiveWithout
 * @property {?string} exceeded the capacity, if the steps are those that need more
 * @property {string} steps
 * @property {WordList} ops of those steps, if the data has none of its own
 * @property {string} shrink
 * @property {Lever[]} levers
 * @property {string[]} remarks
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
 * @property {string[]} ops the first is step 1
 * @property {WordList} opTypes
 * @property {Attempt[]} attempts
 * @typedef {{left: number, right: number, bottom: number, top: number}} Area in columns and bytes
 * @typedef {{buffer: number, rival: number, area: Area, from: bigint, to: bigint}} Collision
 */

/** What few buffers have, in the order of page_data.c. */
const Fact = { external: 0, base: 1, heir: 2, missedAlignment: 3 };

/** What one picture shows: the whole plan, or one pool's part of it. */
class Plan {
  /**
   * @param {Data} data
   * @param {Picture} picture
   * @param {Names} ops
   */
  constructor(data, picture, ops) {
    this.data = data;
    this.pool = picture.pool;
    this.ids = picture.ids;
    this.names = new Names(picture.ids, new Words(picture.labels));
    this.ops = ops;
    this.gaps = picture.gaps;
    this.explanation = picture.explanation;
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
    this.misaligned = this.factIndexes[Fact.missedAlignment];

    this.pieces = this.readPieces(new Numbers(picture.pieces).values);
    this.uses = new Numbers(picture.uses).values;
    /** Where each buffer's uses are, after their count. */
    this.useStarts = new Uint32Array(this.ids.length);
    for (let at = 0, buffer = 0; at < this.uses.length; at += this.uses[at] + 1)
      this.useStarts[buffer++] = at + 1;

    /** @type {?Map<number, number>} made when resultOf first needs it */
    this.results = null;

    this.collisions = this.readCollisions(new Numbers(picture.collisions));
    /** @type {Map<number, Collision>} */
    this.colliding = new Map();
    for (const each of this.collisions) this.colliding.set(each.rival, each).set(each.buffer, each);

    /** Two numbers each: the first column of a run of the fullest steps, and its end. */
    this.fullSteps = new Numbers(picture.explanation.steps).values;
    for (let i = 1; i < this.fullSteps.length; i++) this.fullSteps[i] += this.fullSteps[i - 1];
  }

  /**
   * @param {Numbers} numbers six for each
   * @returns {Collision[]}
   */
  readCollisions(numbers) {
    return Array.from({ length: numbers.values.length / 6 }, (_, i) => {
      const [buffer, rival, left, columns, bottom, bytes] = numbers.values.subarray(6 * i);
      const area = { left, right: left + columns, bottom, top: bottom + bytes };
      const from = numbers.exact(6 * i + 4);
      return { buffer, rival, area, from, to: from + numbers.exact(6 * i + 5) };
    });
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
   * @returns {?number}
   */
  opAt(column) {
    const op = Number(this.step(column)) - 1;
    return op >= 0 && op < this.ops.ids.length ? op : null;
  }

  /**
   * Null for an op that runs before or after all the buffers' steps.
   * @param {number} op
   */
  columnOf(op) {
    let low = 0;
    for (let high = this.columnCount + 1; low < high;) {
      const middle = (low + high) >> 1;
      if (this.step(middle) <= op + 1) low = middle + 1;
      else high = middle;
    }
    return low > 0 && low <= this.columnCount ? low - 1 : null;
  }

  /**
   * The ops that write or read it.
   * @param {number} buffer
   */
  usesOf(buffer) {
    const start = this.useStarts[buffer], uses = [];
    for (let at = start; start > 0 && at < start + this.uses[start - 1]; at++)
      uses.push({ op: this.uses[at] >> 1, isWritten: this.uses[at] % 2 === 1 });
    return uses;
  }

  /**
   * The largest buffer that an op writes. Where ops are only numbered, its id tells them apart.
   * @param {number} op
   */
  resultOf(op) {
    if (!this.results) {
      this.results = new Map();
      for (let buffer = 0; buffer < this.ids.length; buffer++) {
        for (const use of this.usesOf(buffer).filter(({ isWritten }) => isWritten)) {
          const other = this.results.get(use.op);
          if (other === undefined || this.size(buffer) > this.size(other))
            this.results.set(use.op, buffer);
        }
      }
    }
    return this.results.get(op);
  }

  /** @param {number} buffer */
  isExternal(buffer) {
    return this.fact(buffer, Fact.external) !== null;
  }
}
