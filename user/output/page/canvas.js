// Draws a tree of frames on a canvas, and moves through it by pointer and by keyboard.

/**
 * A frame. Its children are worked out only once it is wide enough to show them.
 * @typedef {object} Box
 * @property {number} id The index of its function, or below 0 if it is none.
 * @property {string} name
 * @property {number} start
 * @property {number} width
 * @property {number} samples
 * @property {number} waited In nanoseconds.
 * @property {number} fade The share of its width that was spent off the CPU.
 * @property {number} level
 * @property {Box | null} parent
 * @property {() => Box[]} split
 * @property {Box[]} [children]
 */

const ROW = 19;
const NARROWEST = 0.05;
const HEAT = [
  [253, 230, 150],
  [250, 165, 80],
  [238, 92, 72],
];
const PALE = [226, 235, 245];
const GREY = [205, 210, 218];
const FOUND = "#b99cff";
// Browsers refuse a canvas of much more than this many rows.
const MOST_LEVELS = 400;

/** @param {string} name */
function themeColour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(name);
}

/** @param {number[]} from @param {number[]} to @param {number} part */
function blend(from, to, part) {
  return from.map((value, i) => Math.round(value + (to[i] - value) * part));
}

/** @param {Box} box */
function boxColour(box) {
  const place = 2 * heatOf[box.id];
  const low = Number(place >= 1);
  const full = box.id < 0 ? GREY : blend(HEAT[low], HEAT[low + 1], place - low);
  return `rgb(${blend(full, PALE, 0.85 * box.fade ** 2)})`;
}

function heatLegend() {
  const scale = html("span", {
    className: "scale",
    style: `background: linear-gradient(to right, ${HEAT.map((c) => `rgb(${c})`)})`,
  });
  return html("span", { className: "soft" }, "costs little itself", scale, "costs most itself");
}

/**
 * Clears a canvas, and sizes it for the screen's pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} height
 */
function prepareCanvas(canvas, height) {
  const ratio = Math.min(devicePixelRatio, 2);
  canvas.style.height = `${height}px`;
  canvas.width = canvas.clientWidth * ratio;
  canvas.height = height * ratio;
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(ratio, ratio);
  context.font = `11px ${themeColour("--mono")}`;
  return context;
}

/** @param {string} text @param {number} room */
function shorten(text, room) {
  return text.length <= room ? text : room < 3 ? "" : `${text.slice(0, room - 1)}…`;
}

/** @param {Box} box */
function childrenOf(box) {
  return (box.children ??= box.level < MOST_LEVELS ? box.split() : []);
}

class FlameCanvas {
  /** @param {string} label @param {(box: Box) => string} describe */
  constructor(label, describe) {
    this.describe = describe;
    this.canvas = html("canvas", {
      className: "flame",
      tabIndex: 0,
      role: "application",
      ariaLabel: label,
    });
    this.readout = html("p", { className: "readout", ariaLive: "polite" });
    this.tip = html("div", { id: "tip", hidden: true });
    this.element = html("div", {}, this.readout, this.canvas, this.tip);
    this.found = foundFunctions();
    /** @type {{box: Box, x: number, width: number}[]} */
    this.drawn = [];
    /** @type {{root: Box, zoomed: Box, current: Box} | null} */
    this.view = null;
    /** @type {((zoomed: Box) => void) | null} */
    this.onDraw = null;
    this.canvas.onclick = (event) => this.zoom(this.boxAt(event));
    this.canvas.onpointermove = (event) => this.hover(event);
    this.canvas.onpointerleave = () => (this.tip.hidden = true);
    this.canvas.onkeydown = (event) => this.press(event);
    this.canvas.onfocus = this.canvas.onblur = () => this.draw();
  }

  /** @param {Box} root */
  show(root) {
    this.view = { root, zoomed: root, current: root };
    this.draw();
  }

  /** @param {Box | undefined} box */
  zoom(box) {
    if (!this.view || !box) return;
    this.view.zoomed = this.view.current = box;
    this.draw();
  }

  search() {
    this.found = foundFunctions();
    this.draw();
  }

  /** @param {MouseEvent} event */
  boxAt({ offsetX, offsetY }) {
    const level = Math.floor(offsetY / ROW);
    return this.drawn.find(
      ({ box, x, width }) => box.level === level && offsetX >= x && offsetX < x + width,
    )?.box;
  }

  /** @param {PointerEvent} event */
  hover(event) {
    const box = this.boxAt(event);
    this.tip.hidden = !box;
    if (!box) return;
    fill(this.tip, html("b", {}, box.name), this.describe(box));
    this.tip.style.left = "0";
    this.tip.style.left = `${Math.min(event.clientX + 12, innerWidth - this.tip.offsetWidth - 24)}px`;
    this.tip.style.top = `${Math.min(event.clientY + 16, innerHeight - this.tip.offsetHeight - 4)}px`;
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (!this.view || event.altKey || event.ctrlKey || event.metaKey) return;
    const { root, zoomed, current } = this.view;
    const siblings = current.parent ? childrenOf(current.parent) : [];
    const place = siblings.indexOf(current);
    /** @type {Record<string, Box | null | undefined>} */
    const targets = {
      ArrowUp: current.parent,
      ArrowDown: childrenOf(current)[0],
      ArrowLeft: siblings[place - 1],
      ArrowRight: siblings[place + 1],
      Enter: current,
      Escape: root,
    };
    if (!(event.key in targets)) return;
    event.preventDefault();
    const target = targets[event.key] ?? current;
    this.view.current = target;
    if (event.key === "Enter" || (target !== zoomed && target.level <= zoomed.level))
      this.zoom(target);
    else this.draw();
  }

  /**
   * The frames in sight, each at least a pixel wide, and at most one for each pixel.
   * @param {Box} zoomed
   */
  layOut(zoomed) {
    const pixels = this.canvas.clientWidth;
    const scale = pixels / zoomed.width;
    /**
     * Where each level is drawn up to.
     * @type {number[]}
     */
    const ends = [];
    this.drawn = [];
    for (let box = zoomed.parent; box; box = box.parent)
      this.drawn.push({ box, x: 0, width: pixels });
    const visit = (/** @type {Box} */ box) => {
      const left = (box.start - zoomed.start) * scale;
      const right = left + box.width * scale;
      const x = Math.max(left, ends[box.level] ?? 0);
      if (right <= x || right - left < NARROWEST) return;
      ends[box.level] = Math.max(right, x + 1);
      this.drawn.push({ box, x, width: ends[box.level] - x });
      childrenOf(box).forEach(visit);
    };
    visit(zoomed);
  }

  draw() {
    if (!this.view || !this.canvas.isConnected) return;
    const { zoomed, current } = this.view;
    this.layOut(zoomed);
    const levels = largest(this.drawn.map(({ box }) => box.level + 1));
    const context = prepareCanvas(this.canvas, Math.max(levels, 8) * ROW);
    const character = context.measureText("m").width;
    context.strokeStyle = themeColour("--blue");
    context.lineWidth = 2;
    for (const { box, x, width } of this.drawn) {
      const y = box.level * ROW;
      context.globalAlpha = box.level < zoomed.level ? 0.6 : 1;
      context.fillStyle = this.found[box.id] ? FOUND : boxColour(box);
      context.fillRect(x, y, width > 3 ? width - 1 : width, ROW - 1);
      if (box === current && this.canvas.matches(":focus-visible"))
        context.strokeRect(x + 1, y + 1, width - 3, ROW - 3);
      if (width < 4 * character) continue;
      context.fillStyle = "#14171c";
      context.fillText(
        shorten(printable(box.name), Math.floor((width - 8) / character)),
        x + 4,
        y + 13,
      );
    }
    fill(this.readout, html("b", {}, current.name), this.describe(current));
    this.onDraw?.(zoomed);
  }
}

const FLAME_KEYS =
  "Click a frame to zoom in, and one above it to zoom out. By keyboard, the arrows move, Enter zooms and Esc resets.";
