// The data that html.c embeds, and what the views have chosen of it.
// The page's scripts are joined into one module, in the order of assets.S.

/**
 * @typedef {{kind: string, value: number | null, low?: number, high?: number | null, why?: string}} Figure
 * @typedef {Record<string, any>} Row An object of the JSON; docs/formats.md has its fields.
 * @typedef {{thread: number, core: number, samples: number, waited: number, whole: boolean, frames: number[]}} Stack
 */

/** @param {string} id */
function readBlock(id) {
  return JSON.parse(document.getElementById(id)?.textContent ?? "null");
}

/**
 * What --json writes.
 * @type {Row}
 */
const profile = readBlock("profile");

/**
 * A frame is its function, its heat, its file or -1, and its line.
 * @type {{frames: [number, number, number, number][], files: {path: string, lines: [number, string][]}[],
 *         threads: string[], slice_ns: number, has_source: boolean}}
 */
const names = readBlock("names");

/** @type {Stack[]} */
const stacks = readBlock("stacks").map(
  (/** @type {any[]} */ [thread, core, samples, waited, whole, frames]) => ({
    thread,
    core,
    samples,
    waited,
    whole: Boolean(whole),
    frames,
  }),
);

/** By thread, then by time, in microseconds. Each comes as stack, samples, pause and length. */
const spans = (() => {
  /** @type {number[]} */
  const flat = readBlock("spans");
  const count = flat.length / 4;
  const [stack, samples, start, end] = [0, 1, 2, 3].map(() => new Float64Array(count));
  let at = 0;
  let last = profile.seconds * 1e6;
  for (let i = 0; i < count; i++) {
    stack[i] = flat[4 * i];
    samples[i] = flat[4 * i + 1];
    start[i] = at + flat[4 * i + 2];
    end[i] = at = start[i] + flat[4 * i + 3];
    last = Math.max(last, at);
  }
  return { count, stack, samples, start, end, last };
})();

/** @type {Row[]} */
const functions = profile.functions;
const functionOf = Int32Array.from(names.frames, (frame) => frame[0]);
const heatOf = new Float32Array(functions.length);
for (const [index, heat] of names.frames) heatOf[index] = heat;

const hasWaits = "waits" in profile;
const ofEvents = profile.samples.weight_ns === null;

const chosen = {
  /**
   * In microseconds, or null for the whole run.
   * @type {[number, number] | null}
   */
  range: null,
  /** The samples of each stack in the range. */
  samples: Float64Array.from(stacks, (stack) => stack.samples),
  search: "",
};

/** @param {[number, number] | null} range */
function chooseRange(range) {
  chosen.range = range;
  chosen.samples = Float64Array.from(stacks, (stack) => (range ? 0 : stack.samples));
  for (let i = 0; range && i < spans.count; i++)
    chosen.samples[spans.stack[i]] += samplesWithin(i, range[0], range[1]);
}

/**
 * A span's samples are spread evenly over it. Those whose middles are in the range count.
 * @param {number} span @param {number} from @param {number} to
 */
function samplesWithin(span, from, to) {
  const start = spans.start[span];
  const samples = spans.samples[span];
  const each = (spans.end[span] - start || 1) / samples;
  return (
    clamp(Math.round((to - start) / each), 0, samples) -
    clamp(Math.round((from - start) / each), 0, samples)
  );
}

/** @param {number} value @param {number} low @param {number} high */
function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}

/** @param {ArrayLike<number>} numbers */
function sum(numbers) {
  let total = 0;
  for (let i = 0; i < numbers.length; i++) total += numbers[i];
  return total;
}

/** @param {number[]} numbers */
function largest(numbers) {
  return numbers.reduce((a, b) => Math.max(a, b), 0);
}

/** @param {number} index */
function functionName(index) {
  return functions[index].name + (functions[index].kernel ? " [k]" : "");
}

/** @param {number} index */
function threadName(index) {
  return `${names.threads[index]} (thread ${profile.threads[index].tid})`;
}
