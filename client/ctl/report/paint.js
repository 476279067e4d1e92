// Paints the pieces pixel by pixel. The time grows with pieces plus pixels, even if all overlap,
// and pieces thinner than a pixel neither vanish nor hide the holes between them.
"use strict";

const COLOURS = 7;

/** @typedef {(name: string) => string} Theme gives a colour of palette.css */

/**
 * A pixel of that colour, mixed with the card's.
 * @param {Theme} theme
 * @param {string} name
 * @param {number} strength
 */
function pixelOf(theme, name, strength) {
  const channel = (/** @type {string} */ colour, /** @type {number} */ at) =>
    parseInt(colour.slice(at, at + 2), 16);
  const mixed = [1, 3, 5].map(
    (at) => strength * channel(theme(name), at) + (1 - strength) * channel(theme("card"), at));
  return new Uint32Array(Uint8ClampedArray.of(...mixed, 255).buffer)[0];
}

/** Counts the boxes on each pixel, as differences, so that adding one takes constant time. */
class Coverage {
  /**
   * @param {number} width
   * @param {number} height
   */
  constructor(width, height) {
    this.width = width;
    this.height = height;
    this.changes = new Int32Array((width + 1) * (height + 1));
    this.isEmpty = true;
  }

  /**
   * A box is grown to the least size.
   * @param {number} left
   * @param {number} right
   * @param {number} top
   * @param {number} bottom
   * @param {number} least
   */
  add(left, right, top, bottom, least) {
    const x0 = Math.min(left, this.width - 1);
    const x1 = Math.min(Math.max(right, x0 + least), this.width);
    const y0 = Math.min(top, this.height - 1);
    const y1 = Math.min(Math.max(bottom, y0 + least), this.height);
    const stride = this.width + 1;
    this.changes[y0 * stride + x0]++;
    this.changes[y0 * stride + x1]--;
    this.changes[y1 * stride + x0]--;
    this.changes[y1 * stride + x1]++;
    this.isEmpty = false;
  }

  /**
   * Paints what is covered, and forgets it.
   * @param {Uint32Array} pixels
   * @param {number} once
   * @param {number} more
   * @param {boolean} isBehind leaves what is painted already
   */
  flush(pixels, once, more, isBehind) {
    if (this.isEmpty) return;
    const { width, height, changes } = this;
    const above = new Int32Array(width);
    for (let y = 0, pixel = 0; y < height; y++) {
      for (let x = 0, depth = 0, at = y * (width + 1); x < width; x++, pixel++) {
        above[x] += changes[at + x];
        depth += above[x];
        if (depth > 0 && !(isBehind && pixels[pixel])) pixels[pixel] = depth > 1 ? more : once;
      }
    }
    changes.fill(0);
    this.isEmpty = true;
  }
}

class Painter {
  /**
   * In device pixels.
   * @param {number} width
   * @param {number} height
   * @param {number} ratio
   */
  constructor(width, height, ratio) {
    this.image = new ImageData(width, height);
    this.pixels = new Uint32Array(this.image.data.buffer);
    this.hairline = Math.max(1, Math.round(ratio));
    this.slivers = new Coverage(width, height);
    this.colliding = new Coverage(width, height);
    this.marked = new Coverage(width, height);
  }

  /**
   * A box that is large enough leaves a line free between itself and its neighbours.
   * @param {number} left
   * @param {number} right
   * @param {number} top
   * @param {number} bottom
   * @param {number} pixel
   */
  fill(left, right, top, bottom, pixel) {
    const width = this.image.width, line = this.hairline;
    const edge = Math.min(right - left, bottom - top) >= 5 * line ? line : 0;
    for (let y = top + edge; y < bottom; y++)
      this.pixels.fill(pixel, y * width + left, y * width + right - edge);
  }

  /**
   * @param {Plan} plan
   * @param {View} view
   * @param {Theme} theme
   * @param {?Uint8Array} matches by buffer, during a search
   * @returns {number[]} the pieces that are large enough for a label or an outline
   */
  paint(plan, view, theme, matches) {
    const { width, height } = this.image, { pieces, colliding, misaligned } = plan;
    const { shown } = view, xScale = width / view.columns, yScale = height / view.bytes;
    const palette = (/** @type {number} */ strength) =>
      Uint32Array.from({ length: COLOURS }, (_, i) => pixelOf(theme, `c${i}`, strength));
    const bright = palette(1), dim = palette(0.22), amber = pixelOf(theme, "misaligned", 1);
    const line = this.hairline, large = [];
    this.pixels.fill(0);

    for (let i = 0; i < pieces.count; i++) {
      if (pieces.right[i] <= shown.left || pieces.left[i] >= shown.right) continue;
      if (pieces.top[i] < shown.bottom || pieces.bottom[i] > shown.top) continue;
      const left = Math.max(0, (pieces.left[i] - shown.left) * xScale + 0.5) | 0;
      const right = Math.min(width, (pieces.right[i] - shown.left) * xScale + 0.5) | 0;
      const top = Math.max(0, (shown.top - pieces.top[i]) * yScale + 0.5) | 0;
      const bottom = Math.min(height, (shown.top - pieces.bottom[i]) * yScale + 0.5) | 0;
      const buffer = pieces.buffer[i], least = Math.min(right - left, bottom - top);
      const collides = colliding.size > 0 && colliding.has(buffer);
      const isMisaligned = misaligned.size > 0 && misaligned.has(buffer);
      const isDimmed = matches !== null && !matches[buffer];

      if (collides) this.colliding.add(left, right, top, bottom, least > 0 ? 1 : 2 * line);
      else if (least === 0) this.slivers.add(left, right, top, bottom, 1);
      else if (isDimmed) this.fill(left, right, top, bottom, dim[buffer % COLOURS]);
      else this.fill(left, right, top, bottom, isMisaligned ? amber : bright[buffer % COLOURS]);
      if (least < 3 * line && (matches ? !isDimmed : isMisaligned))
        this.marked.add(left, right, top, bottom, 3 * line);
      if (least >= 5 * line && !isDimmed) large.push(i);
    }

    const faint = pixelOf(theme, "c0", matches ? 0.12 : 0.4), fade = matches ? 0.4 : 1;
    const mark = matches ? pixelOf(theme, "accent", 1) : amber;
    this.slivers.flush(this.pixels, faint, faint, true);
    this.colliding.flush(this.pixels, pixelOf(theme, "colliding", 0.42 * fade),
                         pixelOf(theme, "colliding", fade), false);
    this.marked.flush(this.pixels, mark, mark, false);
    return large;
  }
}
