// The process tree of a launched command, and the samples of each process and thread.

/**
 * The nodes with each one's children after it.
 * @param {Row[]} nodes
 */
function inTreeOrder(nodes) {
  /** @type {number[][]} */
  const children = nodes.map(() => []);
  nodes.forEach((node, i) => children[node.parent]?.push(i));
  const rows = [];
  const pending = [{ index: 0, depth: 0 }];
  for (let next; (next = pending.pop());) {
    rows.push({ ...nodes[next.index], depth: next.depth });
    for (const index of children[next.index].reverse())
      pending.push({ index, depth: next.depth + 1 });
  }
  return rows;
}

/** @param {Row} node */
function exitText(node) {
  if (node.running) return "running";
  if (node.signal !== null) return `signal ${node.signal}`;
  return node.exit_code !== null
    ? String(node.exit_code)
    : node.failed
      ? `${node.failed} failed`
      : null;
}

/** @param {Row | null} tree */
function treeSection(tree) {
  if (!tree)
    return section(
      "No process tree",
      "Only a command that aeprof starts has one: aeprof -- COMMAND.",
    );
  const end = largest(tree.nodes.map((/** @type {Row} */ node) => node.end_ns)) || 1;
  const cpu = (/** @type {Row | null} */ time) => time && time.user_ns + time.system_ns;
  const command = (/** @type {Row} */ node) =>
    html(
      "div",
      { style: `padding-left: ${Math.min(node.depth, 24) * 14}px` },
      node.depth > 0 && "└ ",
      node.count > 1 && `${asCount(node.count)} × `,
      node.command ?? node.program,
      node.subshell && " (subshell)",
    );
  const life = (/** @type {Row} */ node) =>
    html(
      "span",
      { className: "track" },
      html("span", {
        className: "life",
        title: `${asTime(node.start_ns)} to ${asTime(node.end_ns)}`,
        style: `margin-left: ${(100 * node.start_ns) / end}%; width: ${(100 * (node.end_ns - node.start_ns)) / end}%`,
      }),
    );
  /** @type {Column[]} */
  const columns = [
    { name: "Command", text: true, cell: command },
    { name: "Life", text: true, cell: life, help: "when it started and ended." },
    numberColumn("Wall", (node) => node.wall_ns, asTime),
    numberColumn(
      "CPU",
      (node) => cpu(node.total),
      asTime,
      "user and system time, with its descendants.",
    ),
    numberColumn("Own CPU", (node) => cpu(node.own), asTime, "without them."),
    numberColumn("Peak", (node) => node.peak_bytes, asBytes, "the most resident memory."),
    { name: "Exit", cell: exitText },
  ];
  const lost = tree.lost_events
    ? `${tree.lost_events} events were lost, so these totals are lower bounds.`
    : "";
  return section(
    "Process tree",
    tree.why_alone ? `Only the command is shown: ${tree.why_alone}` : lost,
    table(
      inTreeOrder(tree.nodes),
      columns.map((column) => ({ ...column, key: undefined })),
      200,
    ),
  );
}

/** @returns {View} */
function processesView() {
  const threads = profile.threads.map((/** @type {Row} */ row, /** @type {number} */ i) => ({
    ...row,
    label: names.threads[i],
  }));
  return {
    content: [
      treeSection(profile.process_tree),
      profile.processes.length > 1 &&
        section(
          "Processes",
          "",
          table(
            profile.processes,
            [
              textColumn("Process", (row) => row.name),
              numberColumn("PID", (row) => row.pid, String),
              shareColumn("Share", (row) => row.share, "of all samples."),
              figureColumn("CPU", (row) => row.cpu_ns, asTime),
              textColumn("Cgroup", (row) => row.cgroup),
            ],
            20,
          ),
        ),
      threads.length > 0 &&
        section(
          "Threads",
          "",
          table(
            threads.sort((/** @type {Row} */ a, /** @type {Row} */ b) => b.samples - a.samples),
            [
              textColumn("Thread", (row) => row.label),
              numberColumn("PID", (row) => row.pid, String),
              numberColumn("TID", (row) => row.tid, String),
              numberColumn("Samples", (row) => row.samples, asCount),
              figureColumn(
                "Blocked",
                (row) => row.time?.blocked_ns,
                asTime,
                "asleep, or waiting for a lock or for I/O.",
              ),
              figureColumn(
                "Runnable",
                (row) => row.time?.runnable_ns,
                asTime,
                "ready, and waiting for a CPU.",
              ),
            ],
            20,
          ),
        ),
    ],
  };
}
