// The timeline: how busy each core was, the choice of a range, and one thread's flame chart.

const CORE_LABEL = 64;
const AXIS = 20;
let chartThread = "";

/** The spans of each thread, the busiest first. */
function threadLanes() {
  /** @type {Map<number, {name: string, first: number, end: number, samples: number}>} */
  const lanes = new Map();
  for (let i = 0; i < spans.count; i++) {
    const { thread } = stacks[spans.stack[i]];
    const lane = lanes.get(thread) ?? { name: threadName(thread), first: i, end: i, samples: 0 };
    lane.end = i + 1;
    lane.samples += spans.samples[i];
    lanes.set(thread, lane);
  }
  return [...lanes.values()].sort((a, b) => b.samples - a.samples);
}

/** @param {{name: string, first: number, end: number}} lane */
function buildChart(lane) {
  const [from, to] = chosen.range ?? [0, spans.last];
  // Without this, a thread that often yields would be drawn as a bar code.
  const shortPause = (to - from) / 150;
  const idAt = (/** @type {number} */ span, /** @type {number} */ level) => {
    const { frames } = stacks[spans.stack[span]];
    return level < frames.length ? functionOf[frames[level]] : -1;
  };

  /**
   * @param {number} id
   * @param {number} first
   * @param {number} end
   * @param {Box | null} parent
   * @returns {Box}
   */
  function makeBox(id, first, end, parent) {
    const start = parent ? Math.max(spans.start[first], from) : from;
    const width = (parent ? Math.min(spans.end[end - 1], to) : to) - start;
    const name = parent ? functionName(id) : lane.name;
    let samples = 0;
    let busy = 0;
    for (let i = first; i < end; i++) {
      samples += samplesWithin(i, from, to);
      busy += clamp(spans.end[i], from, to) - clamp(spans.start[i], from, to);
    }
    const fade = parent ? 1 - busy / width || 0 : 0;
    /** @type {Box} */
    const box = {
      id,
      name,
      start,
      width,
      samples,
      waited: 0,
      fade,
      level: parent ? parent.level + 1 : 0,
      parent,
      split: () => split(box, first, end),
    };
    return box;
  }

  /**
   * A child for each run of one function.
   * @param {Box} box
   * @param {number} first
   * @param {number} end
   */
  function split(box, first, end) {
    const children = [];
    for (let next = first; first < end; first = next) {
      const id = idAt(next++, box.level);
      while (
        next < end &&
        spans.start[next] - spans.end[next - 1] <= shortPause &&
        idAt(next, box.level) === id
      )
        next++;
      if (id >= 0 && spans.end[next - 1] > from && spans.start[first] < to)
        children.push(makeBox(id, first, next, box));
    }
    return children;
  }

  return makeBox(-1, lane.first, lane.end, null);
}

/**
 * For each core that ran anything, the time sampled in each of so many equal parts of the run.
 * @param {number} parts
 */
function coreLoads(parts) {
  /** @type {Map<number, Float64Array>} */
  const loads = new Map();
  const step = spans.last / parts;
  for (let i = 0; i < spans.count; i++) {
    const { core } = stacks[spans.stack[i]];
    const load = loads.get(core) ?? new Float64Array(parts);
    loads.set(core, load);
    for (
      let part = Math.floor(spans.start[i] / step);
      part < parts && part * step < spans.end[i];
      part++
    )
      load[part] +=
        (Math.min(spans.end[i], (part + 1) * step) - Math.max(spans.start[i], part * step)) / step;
  }
  return [...loads].sort((a, b) => a[0] - b[0]);
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {number} left
 * @param {number} right
 * @param {number} y
 * @param {number} from
 * @param {number} to
 */
function drawAxis(context, left, right, y, from, to) {
  const steps = Math.max(Math.floor((right - left) / 140), 1);
  context.fillStyle = themeColour("--soft");
  for (let i = 0; i <= steps; i++) {
    context.textAlign = i === 0 ? "left" : i === steps ? "right" : "center";
    context.fillText(
      asSeconds(from + ((to - from) * i) / steps),
      left + ((right - left) * i) / steps,
      y,
    );
  }
}

/** @param {(range: [number, number] | null) => void} choose */
function coreCanvas(choose) {
  const canvas = html("canvas", {
    className: "cores",
    role: "img",
    ariaLabel: "How busy each core was over time",
  });
  const slice = names.slice_ns / 1000;
  const loads = coreLoads(
    clamp(Math.floor(spans.last / Math.max(slice, profile.samples.period_ns / 200)), 1, 300),
  );
  const row = clamp(Math.floor(320 / loads.length), 13, 40);
  const timeAt = (/** @type {PointerEvent} */ event) =>
    clamp((event.offsetX - CORE_LABEL) / (canvas.clientWidth - CORE_LABEL), 0, 1) * spans.last;

  function draw(range = chosen.range) {
    const context = prepareCanvas(canvas, loads.length * row + AXIS);
    const width = canvas.clientWidth - CORE_LABEL;
    const [soft, track, accent, blue] = ["--soft", "--hover", "--accent", "--blue"].map(
      themeColour,
    );
    loads.forEach(([core, load], i) => {
      const bottom = (i + 1) * row - 3;
      context.fillStyle = soft;
      context.fillText(`Core ${core}`, 0, bottom - row / 2 + 6);
      context.fillStyle = track;
      context.fillRect(CORE_LABEL, bottom, width, 3 - row);
      context.fillStyle = accent;
      load.forEach((share, part) => {
        const [left, right] = [part, part + 1].map((edge) =>
          Math.round((edge * width) / load.length),
        );
        context.fillRect(CORE_LABEL + left, bottom, right - left, Math.min(share, 1) * (3 - row));
      });
    });
    drawAxis(context, CORE_LABEL, canvas.clientWidth, loads.length * row + 12, 0, spans.last);
    if (!range) return;
    const [left, right] = range.map((time) => CORE_LABEL + (time / spans.last) * width);
    context.strokeStyle = context.fillStyle = blue;
    context.strokeRect(left, 0, right - left, loads.length * row);
    context.globalAlpha = 0.3;
    context.fillRect(left, 0, right - left, loads.length * row);
  }

  canvas.onpointerdown = (down) => {
    const anchor = timeAt(down);
    /** @param {PointerEvent} event @returns {[number, number] | null} */
    const rangeTo = (event) =>
      Math.abs(event.clientX - down.clientX) < 3 || timeAt(event) === anchor
        ? null
        : [Math.min(anchor, timeAt(event)), Math.max(anchor, timeAt(event))];
    canvas.setPointerCapture(down.pointerId);
    canvas.onpointermove = (event) => draw(rangeTo(event));
    canvas.onpointerup = (event) => choose(rangeTo(event));
    canvas.onlostpointercapture = () => (canvas.onpointermove = canvas.onpointerup = null);
  };
  return { canvas, draw };
}

/**
 * The way to choose a range by keyboard.
 * @param {(range: [number, number] | null) => void} choose
 */
function rangeForm(choose) {
  const [from, to] = (chosen.range ?? [0, spans.last]).map((time, i) =>
    html("input", {
      type: "number",
      name: i ? "to" : "from",
      min: 0,
      step: "any",
      value: (time / 1e6).toFixed(3),
    }),
  );
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    choose(
      to.valueAsNumber > from.valueAsNumber
        ? [from.valueAsNumber * 1e6, to.valueAsNumber * 1e6]
        : null,
    );
  };
  return html(
    "form",
    { className: "controls", onsubmit },
    html("label", {}, "From ", from),
    html("label", {}, "to ", to, " seconds"),
    html("button", { name: "choose" }, "Choose range"),
  );
}

/** @returns {View} */
function timelineView() {
  if (!spans.count)
    return {
      content: [
        profile.samples.kept
          ? section(
              "No timeline",
              "This profile does not say when its samples were taken. Profile again with --html or -o.",
            )
          : noSamples(),
      ],
    };
  const lanes = threadLanes();
  const cores = coreCanvas(showRange);
  const axis = html("canvas", { ariaHidden: "true" });
  const flame = new FlameCanvas(
    "Flame chart",
    (box) => `${asSeconds(box.start)} to ${asSeconds(box.start + box.width)} · ${describeBox(box)}`,
  );
  const laneNamed = (/** @type {string} */ name) =>
    lanes.find((lane) => lane.name === name) ?? lanes[0];
  const pick = (/** @type {string} */ name) =>
    flame.show(buildChart(laneNamed((chartThread = name))));
  flame.canvas.before(axis);
  flame.onDraw = ({ start, width }) =>
    drawAxis(prepareCanvas(axis, AXIS), 0, axis.clientWidth, 13, start, start + width);
  pick(laneNamed(chartThread).name);
  const controls = html(
    "div",
    { className: "controls" },
    menu(
      "Thread",
      lanes.slice(0, 2000).map((lane) => lane.name),
      chartThread,
      pick,
    ),
    searchBox(() => flame.search()),
    html("span", { style: "flex: 1" }),
    heatLegend(),
  );
  const height = ofEvents
    ? "A bar marks where events were sampled."
    : "The height is the share of time in the target, from samples.";
  return {
    content: [
      section(
        "Cores",
        `${height} Drag to choose a range for the flame chart, the flame graph and the functions.`,
        cores.canvas,
        rangeForm(showRange),
      ),
      section(
        "Flame chart",
        `One thread's stacks in the order of time. Gaps are time off the CPU, and a frame is pale if it has many that are too short to draw. Within each ${asTime(names.slice_ns)}, the order is not known.`,
        controls,
        flame.element,
        note(FLAME_KEYS),
      ),
    ],
    draw() {
      cores.draw();
      flame.draw();
    },
  };
}
