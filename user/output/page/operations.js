// Counts and cycles for each operation and core, and the latency of timed calls.

/** @returns {Column[]} */
function measureColumns() {
  return [
    figureColumn(
      "Count",
      (row) => row.count,
      asCount,
      "completed operations, or messages for a batch.",
    ),
    figureColumn(
      "Misses",
      (row) => row.misses,
      asCount,
      "sends to a full queue, or polls of an empty one.",
    ),
    figureColumn(
      "Avg cycles",
      (row) => row.avg_cycles,
      threeDigits.format,
      "clock ticks on the CPU for each, callees included.",
    ),
    figureColumn("Total cycles", (row) => row.total_cycles, asShort),
  ];
}

/**
 * Puts back the empty buckets, and adds some until the axis has four equal parts.
 * @param {Row[]} histogram
 */
function withEmptyBuckets(histogram) {
  const buckets = [histogram[0]];
  for (let next = 1; next < histogram.length || buckets.length < 16 || buckets.length % 4;) {
    const from = buckets[buckets.length - 1].to;
    // Each doubling of time has four buckets.
    const empty = { from, to: from + 2 ** Math.floor(Math.log2(from)) / 4, calls: 0 };
    buckets.push(histogram[next]?.from <= from ? histogram[next++] : empty);
  }
  return buckets;
}

/** @param {Row} operation */
function latencyPlot({ name, latency_ns: latency }) {
  const buckets = withEmptyBuckets(latency.histogram);
  const bars = buckets.map(({ from, to, calls }) => ({
    height: calls,
    tip: `${asTime(from)} to ${asTime(to)}: ${asCount(calls)} calls`,
  }));
  const labels = [0, 1, 2, 3, 4].map((i) =>
    asTime(buckets[(i * buckets.length) / 4]?.from ?? buckets[buckets.length - 1].to),
  );
  return html(
    "div",
    {},
    html("b", {}, name),
    note(
      `${asCount(latency.timed_calls)} timed`,
      ...["mean", "p50", "p95", "p99"].flatMap((key) => [
        ` · ${key} `,
        figure(latency[key], asTime),
      ]),
    ),
    barPlot(bars, labels, "calls"),
  );
}

/** @returns {View} */
function operationsView() {
  /** @type {Row[]} */
  const all = profile.operations;
  if (!all.length)
    return {
      content: [
        section(
          "No operations",
          "No mailbox, queue or actor operation was found in this program. To count and time any function, profile with -f NAME.",
        ),
      ],
    };
  const idle = all.filter(
    (row) => row.count.kind === "exact" && !row.count.value && !row.misses?.value,
  );
  const ran = all.filter((row) => !idle.includes(row));
  const perCore = ran.flatMap(({ name, cores }) =>
    cores.map((/** @type {Row} */ core) => ({ name, ...core })),
  );
  const timed = all.filter((row) => row.latency_ns?.histogram.length);
  const name = textColumn("Operation", (row) => row.name);
  return {
    content: [
      section(
        "All cores",
        idle.length ? `Never ran: ${idle.map((row) => row.name).join(", ")}.` : "",
        table(ran, [
          name,
          ...measureColumns(),
          textColumn(
            "Counted by",
            (row) => row.count_methods.join(", "),
            "hot counters and uprobes see every call; bursts see some, and scale up.",
          ),
          textColumn("Timed by", (row) => row.time_methods.join(", ")),
        ]),
      ),
      perCore.length > 0 &&
        section(
          "Each core",
          "",
          table(
            perCore.sort((a, b) => a.core - b.core),
            [name, numberColumn("Core", (row) => row.core, String), ...measureColumns()],
          ),
        ),
      section(
        "Latency",
        timed.length
          ? "The wall time of single calls, on a logarithmic scale. p95 is the time that 95% of the timed calls stayed within."
          : "No call was timed one by one. To get the histogram of a function of your own, profile with -f NAME.",
        html("div", { className: "plots" }, ...timed.map(latencyPlot)),
      ),
    ],
  };
}
