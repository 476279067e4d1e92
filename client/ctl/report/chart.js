// Draws the chart: the plan on one canvas, and what is pointed at on another above it.
"use strict";

const MARGIN = { left: 76, right: 10, top: 26, bottom: 42 };
/** Labels and outlines of more colliding pieces than this would be unreadable, and slow. */
const MAX_OUTLINES = 300;

/** @param {HTMLElement} part */
function contextOf(part) {
  const canvas = /** @type {HTMLCanvasElement} */ (part);
  return /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
}

/** @returns {Theme} */
function currentTheme() {
  const style = getComputedStyle(document.documentElement);
  return (name) => style.getPropertyValue(`--${name}`).trim();
}

class Chart {
  /**
   * @param {Plan} plan
   * @param {number} index among the pictures
   */
  constructor(plan, index) {
    this.plan = plan;
    this.index = index;
    this.area = partById("chart", index);
    this.view = new View(plan, () => {
      this.redrawSoon();
      this.onMoved();
    });
    this.plot = contextOf(partById("plot", index));
    this.overlay = contextOf(partById("overlay", index));
    this.ratio = 1;
    this.painter = new Painter(1, 1, 1);
    /** @type {?Uint8Array} */
    this.matches = null;
    /** @type {number[]} the columns of the ops that a search found, as drawBands takes them */
    this.foundSteps = [];
    this.isStale = false;
    this.onDrawn = () => {};
    this.onMoved = () => {};
  }

  redrawSoon() {
    if (!this.isStale) requestAnimationFrame(() => this.draw());
    this.isStale = true;
  }

  fitToWindow() {
    const { clientWidth, clientHeight } = this.area, ratio = devicePixelRatio;
    const snap = (/** @type {number} */ length) => Math.max(1, Math.round(length * ratio));
    const width = snap(clientWidth - MARGIN.left - MARGIN.right);
    const height = snap(clientHeight - MARGIN.top - MARGIN.bottom);
    const { image } = this.painter;
    if (image.width === width && image.height === height && this.ratio === ratio) return;
    this.ratio = ratio;
    this.painter = new Painter(width, height, ratio);
    this.view.frame = {
      x: snap(MARGIN.left) / ratio,
      y: snap(MARGIN.top) / ratio,
      width: width / ratio,
      height: height / ratio,
    };
    for (const context of [this.plot, this.overlay]) {
      context.canvas.width = snap(clientWidth);
      context.canvas.height = snap(clientHeight);
      context.scale(ratio, ratio);
      context.font = `12px ${getComputedStyle(document.body).fontFamily}`;
      context.textBaseline = "middle";
      context.lineJoin = "round";
    }
  }

  /** @param {CanvasRenderingContext2D} context */
  erase(context) {
    const { width, height } = context.canvas;
    context.clearRect(0, 0, width / this.ratio, height / this.ratio);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {() => void} draw
   */
  withinFrame(context, draw) {
    const { x, y, width, height } = this.view.frame;
    context.save();
    context.beginPath();
    context.rect(x, y, width, height);
    context.clip();
    draw();
    context.restore();
  }

  draw() {
    this.isStale = false;
    this.fitToWindow();
    const { plan, view, plot, ratio } = this, theme = currentTheme();
    const large = this.painter.paint(plan, view, theme, this.matches);
    this.erase(plot);
    plot.putImageData(this.painter.image, Math.round(view.frame.x * ratio),
                      Math.round(view.frame.y * ratio));
    plot.globalCompositeOperation = "destination-over";
    drawOffsetAxis(plot, view, theme);
    drawStepAxis(plot, plan, view, theme);
    plot.globalCompositeOperation = "source-over";
    drawBands(plot, view, plan.fullSteps, theme("full"));
    drawBands(plot, view, this.foundSteps, theme("accent"));
    this.withinFrame(plot, () => {
      this.drawCurve(theme);
      this.drawDetails(large, theme);
      this.drawLevel(plan.peak, theme("text"), 1.5, []);
      if (plan.limit !== null) this.drawLevel(plan.limit, theme("bound"), 2, [6, 6]);
    });
    drawSmallCollisions(plot, view, plan.collisions, theme);
    this.area.classList.toggle("zoomed", view.isZoomed);
    this.onDrawn();
  }

  /** @param {number} piece */
  boxOf(piece) {
    const { left, right, bottom, top } = this.plan.pieces;
    return this.view.box(
      { left: left[piece], right: right[piece], bottom: bottom[piece], top: top[piece] });
  }

  /**
   * @param {number[]} pieces
   * @param {Theme} theme
   */
  drawDetails(pieces, theme) {
    const { plan, plot } = this;
    plot.textAlign = "left";
    plot.lineWidth = 1;
    plot.fillStyle = theme("label");
    plot.strokeStyle = theme("colliding");
    let outlines = 0;
    for (const piece of pieces) {
      const buffer = plan.pieces.buffer[piece], collides = plan.colliding.has(buffer);
      if (collides && ++outlines > MAX_OUTLINES) continue;
      const { x, y, width, height } = this.boxOf(piece);
      if (collides) plot.strokeRect(x + 0.5, y + 0.5, width - 1, height - 1);
      if (width < 36 || height < 18) continue;
      const label = this.cutToWidth(plan.names.short(buffer), width - 12);
      plot.fillText(label, Math.max(x, this.view.frame.x) + 6, y + Math.min(height / 2, 15) + 1,
                    width - 10);
    }
  }

  /**
   * @param {string} id
   * @param {number} width
   */
  cutToWidth(id, width) {
    const needed = this.plot.measureText(id).width;
    if (needed <= width) return id;
    const characters = [...id], kept = Math.floor((characters.length * (width - 14)) / needed);
    if (kept < 4) return "";
    // Ids that are alike mostly differ near their ends.
    const head = Math.floor(kept / 3);
    return `${characters.slice(0, head).join("")}…${characters.slice(head - kept).join("")}`;
  }

  /**
   * Where several columns fall on one pixel, the fullest is drawn.
   * @param {Theme} theme
   */
  drawCurve(theme) {
    const { plan, view, plot } = this, live = plan.live.values, frame = view.frame;
    const end = Math.min(Math.ceil(view.shown.right), plan.columnCount);
    const stride = Math.ceil(view.columns / frame.width);
    plot.beginPath();
    for (let column = Math.floor(view.shown.left / stride) * stride; column < end;) {
      const left = view.x(column);
      let most = 0;
      for (const stop = Math.min(column + stride, end); column < stop; column++)
        most = Math.max(most, live[column]);
      const y = Math.max(frame.y - 4, Math.min(view.y(most), frame.y + frame.height + 4));
      plot.lineTo(left, y);
      plot.lineTo(view.x(column), y);
    }
    plot.strokeStyle = theme("live");
    plot.lineWidth = 1.5;
    plot.stroke();
  }

  /**
   * @param {bigint} bytes
   * @param {string} colour
   * @param {number} width
   * @param {number[]} dashes
   */
  drawLevel(bytes, colour, width, dashes) {
    const { plot, view } = this, y = view.y(Number(bytes));
    plot.strokeStyle = colour;
    plot.lineWidth = width;
    plot.setLineDash(dashes);
    plot.beginPath();
    plot.moveTo(view.frame.x, y);
    plot.lineTo(view.frame.x + view.frame.width, y);
    plot.stroke();
  }

  /**
   * Outlines a buffer and marks a column.
   * @param {?number} buffer
   * @param {?number} column
   */
  highlight(buffer, column) {
    const { overlay, view } = this, theme = currentTheme();
    this.erase(overlay);
    this.withinFrame(overlay, () => {
      if (column !== null) {
        const area = { ...view.shown, left: column, right: column + 1 };
        const { x, y, width, height } = view.box(area);
        overlay.fillStyle = theme("text") + (width > 3 ? "10" : "50");
        overlay.fillRect(x, y, Math.max(width, 1), height);
      }
      const box = buffer === null ? null : view.box(this.plan.area(buffer));
      if (!box || box.width < 0 || box.height < 0) return;
      overlay.strokeStyle = theme("text");
      overlay.lineWidth = 2;
      overlay.strokeRect(box.x, box.y, box.width, box.height);
    });
  }

  /**
   * The smallest buffer at a pixel, or else the nearest within two pixels.
   * @param {number} x
   * @param {number} y
   * @returns {?number}
   */
  bufferAt(x, y) {
    const { view } = this, { count, buffer, left, right, bottom, top } = this.plan.pieces;
    const column = view.columnAt(x), offset = view.offsetAt(y);
    const xScale = view.frame.width / view.columns, yScale = view.frame.height / view.bytes;
    let found = null, nearest = 2, smallest = Infinity;
    for (let i = 0; i < count; i++) {
      const across = Math.max(left[i] - column, column - right[i], 0) * xScale;
      if (across > nearest) continue;
      const distance = Math.max(across, (bottom[i] - offset) * yScale, (offset - top[i]) * yScale);
      const area = (right[i] - left[i]) * (top[i] - bottom[i]);
      if (distance > nearest || (distance === nearest && area >= smallest)) continue;
      found = buffer[i];
      nearest = distance;
      smallest = area;
    }
    return found;
  }
}
