// The flame graph: stacks merged by their callers, or by their callees.

const graphChoice = { Time: "CPU", Order: "Callers first", Group: "Thread name" };

/** For each stack, the actor type whose step is innermost. */
function actorsOfStacks() {
  const types = new Map(
    (profile.actors ?? []).map((/** @type {Row} */ actor) => [`${actor.name}_step`, actor.name]),
  );
  /** @type {(string | undefined)[]} */
  const typeOf = functions.map((row) => types.get(row.name));
  return stacks.map(({ frames }) =>
    frames.reduce((type, frame) => typeOf[functionOf[frame]] ?? type, "[outside any actor]"),
  );
}

/** For each stack, the name of its group; or null for no groups. */
function groupsOfStacks() {
  switch (graphChoice.Group) {
    case "Thread name":
      return stacks.map((stack) => names.threads[stack.thread]);
    case "Thread":
      return stacks.map((stack) => threadName(stack.thread));
    case "Actor":
      return actorsOfStacks();
    default:
      return null;
  }
}

/** @returns {{root: Box, widths: Float64Array}} */
function buildGraph() {
  const CUT = -2;
  const END = -3;
  const wall = graphChoice.Time === "Wall" && !chosen.range;
  const inverted = graphChoice.Order === "Inverted";
  const groups = groupsOfStacks();
  const widths = chosen.samples.map((samples, i) =>
    wall ? samples * profile.samples.weight_ns + stacks[i].waited : samples,
  );

  /**
   * A group's name, a function's index, CUT or END.
   * @param {number} index
   * @param {number} level
   */
  function keyAt(index, level) {
    if (groups && level === 0) return groups[index];
    const { frames, whole } = stacks[index];
    const depth = groups ? level - 1 : level;
    const place = inverted ? frames.length - 1 - depth : whole ? depth : depth - 1;
    if (place === -1 && !whole) return CUT;
    return place < 0 || place >= frames.length ? END : functionOf[frames[place]];
  }

  /**
   * @param {string | number} key
   * @param {number[]} members
   * @param {Box | null} parent
   * @returns {Box}
   */
  function makeBox(key, members, parent) {
    const id = typeof key === "string" ? -1 : key;
    const name = typeof key === "string" ? key : key === CUT ? "[cut]" : functionName(key);
    const level = parent ? parent.level + 1 : 0;
    /** @type {Box} */
    const box = {
      id,
      name,
      start: 0,
      width: 0,
      samples: 0,
      waited: 0,
      fade: 0,
      level,
      parent,
      split: () => split(box, members),
    };
    for (const index of members) {
      box.width += widths[index];
      box.samples += chosen.samples[index];
      if (wall) box.waited += stacks[index].waited;
    }
    box.fade = box.waited / box.width || 0;
    return box;
  }

  /** @param {Box} box @param {number[]} members */
  function split(box, members) {
    /** @type {Map<string | number, number[]>} */
    const parts = new Map();
    for (const index of members) {
      const key = keyAt(index, box.level);
      if (key !== END && !parts.get(key)?.push(index)) parts.set(key, [index]);
    }
    const children = Array.from(parts, ([key, part]) => makeBox(key, part, box)).sort(
      (a, b) => b.width - a.width,
    );
    children.reduce((start, child) => (child.start = start) + child.width, box.start);
    return children;
  }

  return {
    root: makeBox(
      "all",
      [...stacks.keys()].filter((i) => widths[i] > 0),
      null,
    ),
    widths,
  };
}

/** @param {Box} box */
function describeBox(box) {
  const waited = box.waited ? `, ~${asTime(box.waited)} off it` : "";
  return `${weightText(box.samples)}${waited} · ${asCount(box.samples)} samples`;
}

function noSamples() {
  return section(
    "No samples",
    chosen.range
      ? "Nothing ran in this range. Choose a wider one."
      : "The program hardly ran on a CPU. Profile a longer run, raise -F, or add --off-cpu to see where it waits.",
  );
}

/** @returns {View} */
function graphView() {
  let graph = buildGraph();
  if (!sum(chosen.samples) && (chosen.range || !hasWaits)) return { content: [noSamples()] };
  const flame = new FlameCanvas(
    "Flame graph",
    (box) => `~${asPercent(box.width / graph.root.width || 0)} of all · ${describeBox(box)}`,
  );
  const matches = html("span", { className: "soft", role: "status" });

  function search() {
    flame.search();
    const under = graph.widths.filter(
      (_, i) => chosen.search && stacks[i].frames.some((frame) => flame.found[functionOf[frame]]),
    );
    fill(
      matches,
      chosen.search && `~${asPercent(sum(under) / graph.root.width || 0)} is in or under a match`,
    );
  }

  /** @param {keyof typeof graphChoice} key @param {(string | false)[]} offered */
  function choice(key, offered) {
    const options = /** @type {string[]} */ (offered.filter(Boolean));
    const value = options.includes(graphChoice[key]) ? graphChoice[key] : options[0];
    return (
      options.length > 1 &&
      menu(key, options, value, (picked) => {
        graphChoice[key] = picked;
        graph = buildGraph();
        flame.show(graph.root);
        if (chosen.search) search();
      })
    );
  }

  const controls = html(
    "div",
    { className: "controls" },
    choice("Time", ["CPU", hasWaits && !chosen.range && "Wall"]),
    choice("Order", ["Callers first", "Inverted"]),
    choice("Group", ["Thread name", "Thread", profile.actors?.length > 0 && "Actor", "None"]),
    searchBox(search),
    matches,
    html("span", { style: "flex: 1" }),
    heatLegend(),
  );
  const wall = !hasWaits
    ? "For wall time, which takes in waiting, profile with --off-cpu."
    : chosen.range
      ? "Wall time is known only for the whole run."
      : "In wall time, pale frames mostly wait.";
  flame.show(graph.root);
  if (chosen.search) search();
  return {
    content: [
      section(
        "Flame graph",
        "Each frame is a function, as wide as its share, with what it calls below it. Inverted starts from the functions that ran, with their callers below.",
        controls,
        flame.element,
        note(
          `${FLAME_KEYS} [k] is the kernel, and [cut] a stack whose start is not known. ${wall}`,
        ),
      ),
    ],
    draw: () => flame.draw(),
  };
}
