// Time that did no work: idle schedulers, locks, full queues and atomic instructions.

/** @param {Row} idle */
function idleSection(idle) {
  const rows = [{ ...idle.total, core: "all" }, ...idle.cores];
  /** @param {string} name @param {string} key @param {string} help */
  const cycles = (name, key, help) =>
    figureColumn(name, (row) => row[`${key}_cycles`], asShort, help);
  const imbalance =
    typeof idle.imbalance?.value === "number" &&
    note(
      "Imbalance: the mean work of the threads that run actors is ",
      figure(idle.imbalance, asPercent),
      " below that of the busiest.",
    );
  return section(
    "Work and idle time",
    "Clock ticks on each core.",
    table(rows, [
      textColumn("Core", (row) => String(row.core)),
      cycles("Work", "work", "all on the CPU that is none of the others."),
      cycles("Spinning", "spinning", "a scheduler that looked for messages and found none."),
      cycles("Parked", "parked", "none of the target's threads ran there."),
      cycles("Backpressure", "backpressure", "a sender waiting for room in a full queue."),
      cycles("Spin locks", "spin_lock", "spinning until a lock is free."),
    ]),
    imbalance,
  );
}

/** @param {Row} contention */
function contentionSection(contention) {
  if (!contention.stacks.length)
    return section(
      "Contention",
      "No wait for a lock or a full queue was seen. Profile with --off-cpu to be sure of those that sleep.",
    );
  return section(
    "Contention",
    "Where threads waited for each other.",
    table(
      contention.stacks,
      [
        figureColumn("Time", (row) => row.ns, asTime),
        figureColumn("Waits", (row) => row.count, asCount),
        textColumn(
          "Kind",
          (row) => row.kind.replace("_", " "),
          "a futex is a lock that puts the thread to sleep; backpressure is a full queue.",
        ),
        textColumn("Stack", (row) => row.stack.join(" › ")),
      ],
      10,
    ),
  );
}

/** @param {Row} atomics */
function atomicsSection(atomics) {
  return (
    atomics.sites.length > 0 &&
    section(
      "Atomic instructions",
      "They are slow when several cores write to one cache line.",
      table(
        atomics.sites,
        [
          shareColumn("Share", (row) => row.share, "of all samples."),
          figureColumn("Cycles", (row) => row.cycles, asShort),
          figureColumn("Count", (row) => row.count, asCount),
          textColumn("Function", (row) =>
            row.inlined ? `${row.function} › ${row.inlined}` : row.function,
          ),
          { ...locationColumn(), help: undefined },
        ],
        10,
      ),
    )
  );
}

function waitsSection() {
  return (
    hasWaits &&
    section(
      "Longest waits",
      "",
      table(
        profile.waits,
        [
          figureColumn(
            "Blocked",
            (row) => row.blocked_ns,
            asTime,
            "asleep, or waiting for a lock or for I/O.",
          ),
          figureColumn(
            "Runnable",
            (row) => row.runnable_ns,
            asTime,
            "ready, and waiting for a CPU.",
          ),
          figureColumn("Waits", (row) => row.count, asCount),
          numberColumn("Thread", (row) => row.tid, String),
          textColumn("Stack", (row) => row.stack.join(" › ")),
        ],
        10,
      ),
    )
  );
}

/** @returns {View} */
function wasteView() {
  const { idle, contention, atomics } = profile;
  const waits =
    waitsSection() ||
    section(
      "Time off the CPU",
      "To see where threads sleep, or wait for a CPU, profile with --off-cpu.",
    );
  return {
    content: [
      idle && idleSection(idle),
      contention && contentionSection(contention),
      waits,
      atomics && atomicsSection(atomics),
    ],
  };
}
