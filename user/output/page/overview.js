// The first view: what was found, the main figures, and how they were measured.

/** @param {string} label @param {Content} value @param {string} help */
function tile(label, value, help) {
  return html(
    "div",
    { className: "tile" },
    label,
    html("strong", {}, value),
    html("span", { className: "soft" }, help),
  );
}

function summaryTiles() {
  const { summary, samples } = profile;
  const counted =
    summary.source === "sends"
      ? "Outermost calls of a send function"
      : "Put in a mailbox, alone or in a batch";
  const messages =
    summary.messages.value === null
      ? []
      : [
          tile("Messages", figure(summary.messages, asCount), counted),
          tile(
            "Cycles per message",
            figure(summary.avg_cycles, threeDigits.format),
            "Clock ticks on the CPU to send one",
          ),
          tile("Observed rate", figure(summary.observed_rate, asRate), "Messages over wall time"),
          tile(
            "Throughput",
            figure(summary.throughput, asRate),
            "What a core could send if it did nothing else",
          ),
        ];
  return html(
    "div",
    { className: "tiles" },
    tile(
      "Wall time",
      asTime(profile.seconds * 1e9),
      `On a machine with ${profile.core_count} CPUs`,
    ),
    ofEvents
      ? tile(
          samples.event,
          figure(samples.events, asCount),
          `From ${asCount(samples.kept)} samples`,
        )
      : tile(
          "CPU time",
          `~${asTime(samples.kept * samples.weight_ns)}`,
          `From ${asCount(samples.kept)} samples of all threads`,
        ),
    ...messages,
  );
}

function findingsSection() {
  /** @type {Row[]} */
  const findings = profile.findings ?? [];
  return (
    findings.length > 0 &&
    section(
      "Findings",
      "What stands out in this run.",
      ...findings.map((finding) =>
        html("div", { className: "finding" }, html("p", {}, finding.text)),
      ),
    )
  );
}

function aboutSection() {
  const { samples, cost } = profile;
  const fates = [
    [samples.kept, "kept"],
    [samples.cut, "of those too deep to copy whole"],
    [samples.broken, "of those not unwound to their start"],
    [samples.folded, "of those without their inner frames"],
    [samples.lost, "lost to a full buffer"],
    [samples.overhead, "left out as aeprof's own work"],
    [samples.disturbed, "left out during bursts of probes"],
  ].filter(([count], i) => count || !i);
  const costs = Object.entries(cost).filter(([, share]) => share.value !== 0);
  return section(
    "About this run",
    "",
    html(
      "p",
      {},
      `Samples: ${fates.map(([count, fate]) => `${asCount(count)} ${fate}`).join(", ")}.`,
    ),
    samples.lost_events > 0 &&
      html("p", {}, `${asCount(samples.lost_events)} mapping or process events were lost.`),
    samples.lost_waits > 0 &&
      html("p", {}, `${asCount(samples.lost_waits)} waits were lost to a full buffer.`),
    costs.length > 0 &&
      html(
        "p",
        {},
        "What measuring cost, of the target's CPU time: ",
        ...costs.flatMap(([name, share], i) => [
          `${i ? ", " : ""}${name.replace("_", " ")} `,
          figure(share, asPercent),
        ]),
        ".",
      ),
    ...profile.notes.map((/** @type {string} */ text) => html("p", {}, text)),
    profile.missing.length > 0 &&
      html(
        "details",
        {},
        html("summary", {}, `Looked for and not found (${profile.missing.length})`),
        table(profile.missing, [
          textColumn("Name", (row) => row.name),
          textColumn("Why", (row) => row.why),
        ]),
      ),
  );
}

/** @returns {View} */
function overviewView() {
  const hottest = functions.filter((row) => row.self_samples).slice(0, 8);
  return {
    content: [
      summaryTiles(),
      findingsSection(),
      hottest.length > 0
        ? section(
            "Hottest functions",
            "",
            table(hottest, [
              shareColumn("Self", (row) => row.self_share, SELF_HELP),
              shareColumn("Total", (row) => row.total_share, TOTAL_HELP),
              functionColumn(),
              locationColumn(),
            ]),
          )
        : noSamples(),
      aboutSection(),
    ],
  };
}
