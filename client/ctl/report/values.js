// Reads the lists that page_values.c writes.
"use strict";

/** @typedef {{list: string, words: string[]}} WordList */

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

/** Texts that repeat, or are missing. */
class Words {
  /** @param {WordList} list */
  constructor({ list, words }) {
    this.words = words;
    this.list = new Numbers(list).values;
  }

  /**
   * @param {number} index
   * @returns {string | undefined}
   */
  at(index) {
    return this.words[this.list[index] - 1];
  }
}
