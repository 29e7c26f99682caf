// Actor types and their handlers, the message graph, and backlogs over time.

const MOST_EDGES = 24;
const NODE = { width: 170, height: 32 };

/** @param {Row[]} actors */
function actorSections(actors) {
  const handlers = actors.flatMap((actor) => actor.handlers);
  const asked = actors.filter(({ asks }) => asks.count.value);
  const costs = () => [
    figureColumn("Steps", (row) => row.steps, asCount, "messages handled."),
    figureColumn(
      "Cycles",
      (row) => row.cycles,
      asShort,
      "clock ticks on the CPU in all, with callees but without other steps.",
    ),
    numberColumn("Samples", (row) => row.samples, asCount, "those behind the cycles."),
  ];
  const name = textColumn("Actor type", (row) => row.name);
  return [
    section(
      "Actor types",
      "",
      table(actors, [name, ...costs(), figureColumn("Panics", (row) => row.panics, asCount)]),
    ),
    handlers.length > 0 &&
      section(
        "Handlers",
        "What one type of actor does with one kind of message.",
        table(handlers, [
          textColumn("Handler", (row) => row.name),
          ...costs(),
          { ...locationColumn(), help: undefined },
        ]),
      ),
    asked.length > 0 &&
      section(
        "Asks",
        "An ask is a send that waits for its reply. Times are wall time.",
        table(asked, [
          name,
          figureColumn("Asks", (row) => row.asks.count, asCount),
          figureColumn(
            "Timeouts",
            (row) => row.asks.timeouts,
            asCount,
            "waited their full time and got no reply.",
          ),
          numberColumn(
            "Waiting",
            (row) => row.asks.waiting,
            asCount,
            "had no reply yet when the run ended.",
          ),
          ...["mean", "p50", "p95", "p99", "max"].map((key) =>
            figureColumn(key, (row) => row.asks.latency_ns[key], asTime),
          ),
        ]),
      ),
  ];
}

/**
 * Senders and receivers around an ellipse, with an arrow for each edge.
 * @param {Row[]} edges
 */
function messageGraph(edges) {
  const senderOf = (/** @type {Row} */ edge) =>
    edge.from_thread ? `thread ${edge.from}` : edge.from;
  const members = [...new Set(edges.flatMap((edge) => [senderOf(edge), edge.to]))];
  const [width, height] = [1000, clamp(members.length * 70, 170, 700)];
  const place = (/** @type {string} */ name) => {
    const angle = (2 * Math.PI * members.indexOf(name)) / members.length;
    return [
      width / 2 - Math.cos(angle) * 340,
      height / 2 + 20 - Math.sin(angle) * (height / 2 - 60),
    ];
  };
  /**
   * Where the line from a node's middle to a point leaves its box.
   * @param {number[]} from
   * @param {number[]} to
   */
  const rim = ([x, y], [toX, toY]) => {
    const part =
      1 /
      Math.max(Math.abs(toX - x) / (NODE.width / 2 + 6), Math.abs(toY - y) / (NODE.height / 2 + 6));
    return [x + (toX - x) * part, y + (toY - y) * part];
  };
  const arrows = edges.map((edge) => {
    const [[x, y], [toX, toY]] = [place(senderOf(edge)), place(edge.to)];
    const length = Math.hypot(toX - x, toY - y);
    const bend = [
      (x + toX) / 2 + ((toY - y) / length) * 70,
      (y + toY) / 2 - ((toX - x) / length) * 70,
    ];
    const [start, end] = length
      ? [rim([x, y], bend), rim([toX, toY], bend)]
      : [
          [x - 22, y - 18],
          [x + 22, y - 22],
        ];
    const curve = length ? `Q${bend} ${end}` : `C${x - 40} ${y - 62} ${x + 40} ${y - 62} ${end}`;
    const [labelX, labelY] = length
      ? bend.map((value, i) => (start[i] + 2 * value + end[i]) / 4)
      : [x + 62, y - 42];
    const label =
      edge.messages.value === null
        ? figureText(edge.share, asPercent)
        : figureText(edge.messages, asShort);
    return svg(
      "g",
      {},
      svg("path", {
        class: "edge",
        d: `M${start}${curve}`,
        "stroke-width": 1.5 + 6 * (edge.share.value ?? 0),
        "marker-end": "url(#head)",
      }),
      svg("text", { class: "count", x: labelX, y: labelY + 4, "text-anchor": "middle" }, label),
    );
  });
  const boxes = members.map((name) => {
    const [x, y] = place(name);
    const isThread = edges.some((edge) => edge.from_thread && senderOf(edge) === name);
    return svg(
      "g",
      {},
      svg("title", {}, name),
      svg("rect", {
        class: isThread ? "thread" : "actor",
        x: x - NODE.width / 2,
        y: y - NODE.height / 2,
        ...NODE,
        rx: 8,
      }),
      svg("text", { class: "name", x, y: y + 4, "text-anchor": "middle" }, shorten(name, 22)),
    );
  });
  const head = svg(
    "marker",
    {
      id: "head",
      markerUnits: "userSpaceOnUse",
      markerWidth: 14,
      markerHeight: 14,
      refX: 9,
      refY: 7,
      orient: "auto",
    },
    svg("path", { class: "head", d: "M0 0L14 7L0 14z" }),
  );
  return svg(
    "svg",
    {
      viewBox: `0 0 ${width} ${height}`,
      style: `max-height: ${height}px`,
      role: "img",
      "aria-label": "The message graph; the table below has its figures",
    },
    head,
    ...arrows,
    ...boxes,
  );
}

/** @param {Row} type @param {number} seconds The length of a point. */
function backlogPlot({ name, backlog_points: points }, seconds) {
  const timeOf = (/** @type {number} */ point) => asSeconds(point * seconds * 1e6);
  const bars = points.map((/** @type {number} */ height, /** @type {number} */ i) => ({
    height,
    tip: `${timeOf(i)}: ${asCount(height)}`,
  }));
  return html(
    "div",
    {},
    html("b", {}, name),
    barPlot(
      bars,
      [0, 0.5, 1].map((part) => timeOf(part * points.length)),
      "messages",
    ),
  );
}

/** @param {Row | null | undefined} traffic */
function trafficSections(traffic) {
  if (!traffic || traffic.why_none)
    return [
      section(
        "No message graph",
        traffic?.why_none ??
          "To see who sends to whom, and where messages pile up, profile with --actors.",
      ),
    ];
  const plotted = traffic.types.filter((/** @type {Row} */ type) => type.backlog_points.some(Boolean));
  const relative = traffic.relative
    ? " Messages may have been waiting at the start, so these are changes since then."
    : "";
  return [
    section(
      "Message graph",
      `Who sends to whom. A dashed box is a thread outside any actor. At most ${MOST_EDGES} arrows are drawn.`,
      messageGraph(traffic.edges.slice(0, MOST_EDGES)),
      table(
        traffic.edges,
        [
          textColumn("From", (row) => row.from),
          textColumn("To", (row) => row.to),
          figureColumn("Messages", (row) => row.messages, asCount),
          shareColumn("Share", (row) => row.share),
          figureColumn(
            "Cross-core",
            (row) => row.cross_core,
            asPercent,
            "the share that another thread handled.",
          ),
        ],
        12,
      ),
    ),
    traffic.instances.length > 0 &&
      section(
        "Busiest actors",
        "Single actors, by the messages that were sent to them.",
        table(
          traffic.instances,
          [
            textColumn("Actor type", (row) => row.type),
            textColumn("Address", (row) => row.address),
            figureColumn("Messages", (row) => row.messages, asCount),
            shareColumn("Share", (row) => row.share),
          ],
          5,
        ),
      ),
    section(
      "Backlogs",
      `A backlog is the messages that were sent and not yet handled.${relative}`,
      html(
        "div",
        { className: "plots" },
        ...plotted
          .slice(0, 12)
          .map((/** @type {Row} */ type) => backlogPlot(type, traffic.point_seconds)),
      ),
      table(traffic.types, [
        textColumn("Actor type", (row) => row.name),
        figureColumn("In", (row) => row.in, asCount),
        figureColumn("Out", (row) => row.out, asCount),
        figureColumn("At the end", (row) => row.backlog, asCount),
        figureColumn("Peak", (row) => row.peak, asCount),
        figureColumn("Growth", (row) => row.growth, asRate, "of the backlog, up to its peak."),
        figureColumn(
          "Wait p50",
          (row) => row.wait_ns?.p50,
          asTime,
          "from the send to the step, for the median message.",
        ),
        figureColumn("Wait p99", (row) => row.wait_ns?.p99, asTime),
      ]),
    ),
  ];
}

/** @returns {View} */
function actorsView() {
  const actors = profile.actors?.length
    ? actorSections(profile.actors)
    : [
        section(
          "No actor types",
          "No actor's step ran. Actor types are found in programs that were built with Aether.",
        ),
      ];
  return { content: [...actors, ...trafficSections(profile.traffic)] };
}
