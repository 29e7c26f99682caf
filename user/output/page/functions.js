// The function table, and one function's lines.

const SELF_HELP = "the share of samples in the function itself.";
const TOTAL_HELP = "the same with all that it calls.";
const MOST_LINES = 12;
const CONTEXT_LINES = 4;
/** The function whose lines are shown, or -1. */
let openFunction = -1;

/** @returns {Column} */
function functionColumn() {
  const indexOf = (/** @type {Row} */ row) => row.index ?? functions.indexOf(row);
  const open = (/** @type {Row} */ row) => {
    openFunction = indexOf(row);
    showView("functions");
    document.getElementById("lines")?.focus();
  };
  return {
    ...textColumn("Function", (row) => row.name),
    cell: (row) => html("button", { onclick: () => open(row) }, functionName(indexOf(row))),
  };
}

/** @param {string} path */
function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

function locationColumn() {
  return textColumn(
    "Where",
    (row) => (row.file ? `${baseName(row.file)}:${row.line}` : row.object && baseName(row.object)),
    "its hottest line, or its binary if that has no debug info.",
  );
}

/**
 * Adds up the chosen samples by a key of each frame. A recursive call has each sample once.
 * @param {number} count How many keys there are. @param {ArrayLike<number>} keyOf -1 leaves a frame out.
 */
function tally(count, keyOf) {
  const [self, total, lastStack] = [0, 0, -1].map((value) => new Float64Array(count).fill(value));
  stacks.forEach(({ frames }, i) => {
    if (!chosen.samples[i]) return;
    frames.forEach((frame, level) => {
      const key = keyOf[frame];
      if (key < 0) return;
      if (level === frames.length - 1) self[key] += chosen.samples[i];
      if (lastStack[key] !== i) total[key] += chosen.samples[i];
      lastStack[key] = i;
    });
  });
  return { self, total };
}

/**
 * The rows of the JSON, or for a range only what its samples tell.
 * @returns {Row[]}
 */
function functionRows() {
  if (!chosen.range) return functions.map((row, index) => ({ ...row, index }));
  const { self, total } = tally(functions.length, functionOf);
  const all = sum(chosen.samples);
  const estimate = (/** @type {number} */ value) => ({ kind: "estimate", value });
  const time = (/** @type {number} */ samples) =>
    ofEvents ? undefined : estimate(samples * profile.samples.weight_ns);
  return functions
    .map(({ name, file, line, object }, index) => ({
      name,
      file,
      line,
      object,
      index,
      self_samples: self[index],
      self_share: estimate(self[index] / all),
      total_share: estimate(total[index] / all),
      self_ns: time(self[index]),
      total_ns: time(total[index]),
    }))
    .filter((row) => total[row.index])
    .sort((a, b) => b.self_samples - a.self_samples);
}

/**
 * The lines of one function, the most samples first.
 * @param {number} index
 */
function hotLines(index) {
  /** @type {Map<string, {file: number, line: number, key: number}>} */
  const places = new Map();
  const keyOf = names.frames.map(([owner, , file, line]) => {
    if (owner !== index || file < 0) return -1;
    const place = places.get(`${file}:${line}`) ?? { file, line, key: places.size };
    places.set(`${file}:${line}`, place);
    return place.key;
  });
  const { total } = tally(places.size, keyOf);
  return [...places.values()]
    .map((place) => ({ ...place, samples: total[place.key] }))
    .filter((place) => place.samples)
    .sort((a, b) => b.samples - a.samples);
}

/** @param {number} file @param {ReturnType<typeof hotLines>} hot */
function listing(file, hot) {
  const { path, lines } = names.files[file];
  const here = hot.filter((place) => place.file === file);
  const near = (/** @type {number} */ number) =>
    here.slice(0, MOST_LINES).some(({ line }) => Math.abs(line - number) <= CONTEXT_LINES);
  /** @type {[number, string][]} */
  const shown = lines.length
    ? lines.filter(([number]) => near(number))
    : here.slice(0, MOST_LINES).map(({ line }) => [line, ""]);
  const all = sum(chosen.samples);
  const rows = shown.map(([number, text], i) => {
    const samples = here.find(({ line }) => line === number)?.samples;
    const apart = lines.length > 0 && i > 0 && shown[i - 1][0] !== number - 1;
    return html(
      "div",
      { style: apart ? "margin-top: 14px" : "" },
      samples ? bar(samples / hot[0].samples, `~${asPercent(samples / all)}`) : html("span", {}),
      html("span", { className: "absent" }, String(number)),
      html("span", {}, text),
    );
  });
  const unread = names.has_source && !lines.length ? " (could not be read)" : "";
  return html("div", {}, note(path + unread), html("div", { className: "source" }, ...rows));
}

/** @param {number} index */
function linesSection(index) {
  const hot = hotLines(index);
  const help = !hot.length
    ? "No sample has a line of this function. Build it with -g, or name its debug info with --debug-file."
    : `Each line's share of all samples, with what it calls.${names.has_source ? "" : " For the text of the lines, add --source."}`;
  const close = () => {
    openFunction = -1;
    showView("functions");
  };
  const files = [...new Set(hot.map((place) => place.file))];
  return Object.assign(
    section(
      functionName(index),
      help,
      ...files.map((file) => listing(file, hot)),
      html("button", { onclick: close }, "Close"),
    ),
    { id: "lines", tabIndex: -1 },
  );
}

/** @returns {View} */
function functionsView() {
  const rows = functionRows();
  if (!rows.length) return { content: [noSamples()] };
  const holder = html("div", {});
  const columns = [
    shareColumn("Self", (row) => row.self_share, SELF_HELP),
    shareColumn("Total", (row) => row.total_share, TOTAL_HELP),
    figureColumn("Self CPU", (row) => (ofEvents ? undefined : row.self_ns), asTime),
    figureColumn("Total CPU", (row) => (ofEvents ? undefined : row.total_ns), asTime),
    figureColumn("Self events", (row) => row.self_events, asCount),
    figureColumn(
      "Wall",
      (row) => row.total_time?.wall_ns,
      asTime,
      "on the CPU and off it, with all that it calls.",
    ),
    figureColumn(
      "Calls",
      (row) => row.calls,
      asCount,
      "known for the functions that were counted, as with -f NAME.",
    ),
    figureColumn("Per call", (row) => row.ns_per_call, asTime, "CPU time."),
    functionColumn(),
    locationColumn(),
  ];
  const list = () => {
    const found = foundFunctions();
    const shown = rows.filter((row) => !chosen.search || found[row.index]);
    fill(holder, shown.length ? table(shown, columns) : note("No function has that in its name."));
  };
  list();
  return {
    content: [
      openFunction >= 0 && linesSection(openFunction),
      section(
        "Functions",
        "Click a heading to sort, and a function to see its lines.",
        html("div", { className: "controls" }, searchBox(list)),
        holder,
      ),
    ],
  };
}
