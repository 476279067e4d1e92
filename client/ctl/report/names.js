// What buffers and ops are called on the page.
"use strict";

/** In UTF-16 units: the longest id that is shown whole, and what a longer one keeps. */
const KEPT = { whole: 64, ends: 20, beforeFork: 10, afterFork: 12 };

/**
 * @param {string} a
 * @param {string} b
 */
function commonLength(a, b) {
  let length = 0;
  while (length < a.length && a.charCodeAt(length) === b.charCodeAt(length)) length++;
  return length;
}

/**
 * Keeps those of the text's characters that are wanted, with an ellipsis for each run of others.
 * @param {string} text
 * @param {Uint8Array} wanted by UTF-16 unit
 */
function abridge(text, wanted) {
  let result = "", skipped = "", at = 0;
  for (const character of text) {
    if (wanted[at]) result += (skipped.length > 3 ? "…" : skipped) + character;
    skipped = wanted[at] ? "" : skipped + character;
    at += character.length;
  }
  return result;
}

/** Ids, each with a label or a type if it has one. */
class Names {
  /**
   * @param {string[]} ids
   * @param {Words} kinds
   */
  constructor(ids, kinds) {
    this.ids = ids;
    this.kinds = kinds;
    /** @type {?{places: Map<string, number>, common: number[]}} */
    this.longIds = null;
    /** @type {Map<string, string>} */
    this.shortened = new Map();
  }

  /**
   * Where a long id first differs from each of the others.
   * @param {string} id
   */
  forksOf(id) {
    if (!this.longIds) {
      const sorted = this.ids.filter(({ length }) => length > KEPT.whole).sort();
      const places = new Map(sorted.map((each, place) => [each, place]));
      const common = sorted.map((each, place) => commonLength(each, sorted[place - 1] || ""));
      this.longIds = { places, common };
    }
    const { places, common } = this.longIds, place = places.get(id) || 0, forks = [];
    // In sorted order, ids have less in common the further apart they are.
    for (const [start, direction] of [[place, -1], [place + 1, 1]]) {
      for (let at = start, least = Infinity; at < common.length && least > KEPT.ends;
           at += direction) {
        if (common[at] < least) forks.push(least = common[at]);
      }
    }
    return forks;
  }

  /**
   * A long id keeps its ends, and the parts that tell it from the others.
   * @param {string} id
   */
  shorten(id) {
    if (id.length <= KEPT.whole) return id;
    let short = this.shortened.get(id);
    if (short === undefined) {
      const wanted = new Uint8Array(id.length).fill(1, 0, KEPT.ends).fill(1, -KEPT.ends);
      for (const fork of this.forksOf(id))
        wanted.fill(1, Math.max(0, fork - KEPT.beforeFork), fork + KEPT.afterFork);
      short = abridge(id, wanted);
      this.shortened.set(id, short);
    }
    return short;
  }

  /**
   * "op2 (CONV_2D)"
   * @param {number} index
   */
  full(index, id = this.ids[index]) {
    const kind = this.kinds.at(index);
    return kind === undefined ? id : `${id} (${kind})`;
  }

  /** @param {number} index */
  short(index) {
    return this.full(index, this.shorten(this.ids[index]));
  }

  /**
   * Those whose id, label or type contains the query, in any case.
   * @param {string} query
   */
  find(query) {
    const pattern = new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
    const found = [];
    for (let index = 0; index < this.ids.length; index++)
      if (pattern.test(this.full(index))) found.push(index);
    return found;
  }
}
