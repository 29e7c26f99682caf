// Uses the pictures as a person would. tests/e2e/pictures.bats makes them, and names a scenario.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { withBrowser } from "./chromium.mjs";

const VIEWS = [
  "overview",
  "operations",
  "flame",
  "timeline",
  "functions",
  "actors",
  "waiting",
  "processes",
];
const ROW = 19;

const read = (path) => readFileSync(path, "utf8");
const printed = (path, key) => Number(read(path).match(new RegExp(`^${key} (\\S+)$`, "m"))[1]);
const textOf = async (browser, selector = "main") => (await browser.texts(selector)).join("\n");
const samplesIn = (text) => Number(text.match(/([\d,]+) samples/)[1].replaceAll(",", ""));

/** The rows of the table under a heading, each as an object by the names of its columns. */
function rowsOf(browser, title) {
  return browser.run((wanted) => {
    const heading = [...document.querySelectorAll("h2")].find((h2) => h2.textContent === wanted);
    const [names, ...rows] = [...heading.parentNode.querySelector("table").rows].map((row) =>
      [...row.cells].map((cell) => cell.textContent),
    );
    return rows.map((cells) => Object.fromEntries(names.map((name, i) => [name, cells[i]])));
  }, title);
}

/** Visits every view, and tries each option of each menu. Returns the text of each view. */
async function tour(browser, path) {
  const texts = {};
  await browser.open(path);
  for (const view of VIEWS) {
    await browser.view(view);
    texts[view] = await textOf(browser);
    assert.doesNotMatch(texts[view], /undefined|NaN|\[object|Infinity/, view);
    for (const name of await browser.run(() =>
      [...document.querySelectorAll("select")].map((menu) => menu.name),
    ))
      for (const option of (await browser.texts(`select[name="${name}"] option`)).reverse())
        await browser.choose(name, option);
  }
  return texts;
}

async function chooseRange(browser, from, to) {
  await browser.view("timeline");
  await browser.run(
    (...values) =>
      values.forEach((value, i) => (document.querySelectorAll("form input")[i].value = value)),
    from,
    to,
  );
  await browser.click("form button");
  const samples = samplesIn(await textOf(browser, ".range"));
  await browser.view("functions");
  return { samples, functions: await browser.texts("td button") };
}

async function checkFlameGraph(browser, profile) {
  await browser.view("flame");
  assert.equal(samplesIn(await textOf(browser, ".readout")), profile.samples.kept);
  await browser.click(".flame", 0.1, 1.5 * ROW);
  for (
    let level = 0;
    level < 10 && (await textOf(browser, ".readout b")) !== "first_phase";
    level++
  )
    await browser.press("ArrowDown");
  await browser.press("Enter");
  assert.equal(await textOf(browser, ".readout b"), "first_phase");
  const first = profile.functions.find((row) => row.name === "first_phase");
  assert.equal(samplesIn(await textOf(browser, ".readout")), first.total_samples);
  await browser.press("ArrowRight");
  assert.equal(await textOf(browser, ".readout b"), "second_phase");
  await browser.press("Escape", "/", ..."first_ph");
  assert.equal(await textOf(browser, ".readout b"), "all");
  const percent = parseFloat((await textOf(browser, "[role=status]")).slice(1));
  assert.ok(Math.abs(percent - 100 * first.total_share.value) < 0.1);
  await browser.view("functions");
  assert.deepEqual(await browser.texts("td button"), ["first_phase"]);
  await browser.view("flame");
  await browser.choose("Order", "Inverted");
  await browser.choose("Group", "None");
  await browser.click(".flame", 0.01, 1.5 * ROW);
  assert.equal(await textOf(browser, ".readout b"), profile.functions[0].name);
  await browser.choose("Time", "Wall");
  assert.match(await textOf(browser, ".readout"), /off it/);
}

async function checkRanges(browser, profile) {
  const split = profile.seconds - printed("phases.out", "second") - 0.05;
  const [early, late] = [
    await chooseRange(browser, 0, split),
    await chooseRange(browser, split, 1000),
  ];
  assert.equal(early.samples + late.samples, profile.samples.kept);
  assert.ok(early.functions.includes("first_phase") && !late.functions.includes("first_phase"));
  assert.ok(
    !(await chooseRange(browser, 0, printed("phases.out", "first"))).functions.includes(
      "second_phase",
    ),
  );
  await browser.view("timeline");
  await browser.click(".range button");
  assert.deepEqual(await browser.texts(".range"), []);
  await browser.drag(await browser.point(".cores", 0.2), await browser.point(".cores", 0.97));
  const dragged = samplesIn(await textOf(browser, ".range"));
  await browser.view("flame");
  assert.equal(samplesIn(await textOf(browser, ".readout")), dragged);
  await browser.click(".range button");
}

async function checkFunctions(browser) {
  await browser.view("functions");
  await browser.click("td button");
  assert.match(await textOf(browser, ".source"), /%\d+ +sink\+\+; \/\* the hot line <\/script>/);
  await browser.click("th.text button");
  const names = (await rowsOf(browser, "Functions")).map((row) => row.Function.replace(" [k]", ""));
  assert.deepEqual(names, [...names].sort());
}

async function checkSvg(browser) {
  const frame = (name) =>
    browser.run((wanted) => {
      const group = [...document.querySelectorAll(".f")].findLast((one) =>
        one.textContent.startsWith(`${wanted}\n`),
      );
      group.id = wanted;
      return group.querySelector("rect").getBoundingClientRect().toJSON();
    }, name);
  await browser.open("phases.svg");
  assert.match(await textOf(browser, ".heading"), /^Wall time.*\nCPU time/);
  const [all, before] = [await frame("all"), await frame("second_phase")];
  assert.ok(before.width > 0 && before.width < all.width / 2);
  await browser.click("#second_phase rect");
  assert.ok(Math.abs((await frame("second_phase")).width - all.width) < 1);
  await browser.press("Escape", "/", ..."second_");
  assert.ok(Math.abs((await frame("second_phase")).width - before.width) < 1);
  assert.deepEqual(
    new Set((await browser.texts(".found title")).map((title) => title.split("\n")[0])),
    new Set(["second_phase"]),
  );
  await browser.open("chart.svg");
  assert.ok((await frame("first_phase")).right < (await frame("second_phase")).left);
}

const scenarios = {
  async phases(browser) {
    const profile = JSON.parse(read("phases.json"));
    const texts = await tour(browser, "phases.html");
    assert.match(texts.actors, /--actors/);
    assert.match(texts.processes, /\.\/phases/);
    await browser.view("operations");
    assert.ok((await browser.texts(".plots rect")).some((tip) => / [1-9]\d* calls/.test(tip)));
    await checkRanges(browser, profile);
    await checkFunctions(browser);
    await checkFlameGraph(browser, profile);
    const background = () => browser.run(() => getComputedStyle(document.body).backgroundColor);
    const before = await background();
    await browser.click("#theme");
    assert.notEqual(await background(), before);
    await browser.press("1");
    while ((await textOf(browser, "[aria-current]")) !== "Overview") await browser.settle();
    await checkSvg(browser);
  },

  async actors(browser) {
    const profile = JSON.parse(read("actors.json"));
    await tour(browser, "actors.html");
    await browser.view("operations");
    const sends = (await rowsOf(browser, "All cores")).find(
      (row) => row.Operation === "mailbox_send",
    );
    assert.equal(
      Number(sends.Count.replaceAll(",", "")),
      profile.operations.find((row) => row.name === "mailbox_send").count.value,
    );
    await browser.view("actors");
    assert.ok(profile.traffic.edges.length > 0);
    assert.equal((await browser.texts(".edge")).length, profile.traffic.edges.length);
    assert.deepEqual(
      (await rowsOf(browser, "Backlogs")).map((row) => row["Actor type"]),
      profile.traffic.types.map((type) => type.name),
    );
  },

  async names(browser) {
    const name = `</script><img src=x>"'&amp;]]><!--\ufffd\\x1b\\u{202e}`;
    const texts = await tour(browser, "names.html");
    assert.ok(texts.overview.includes(name) && texts.functions.includes(name));
    assert.deepEqual(await browser.texts("img"), []);
    await browser.open("names.svg");
    assert.ok((await browser.texts(".f title")).some((title) => title.startsWith(`${name}\n`)));
    assert.match((await tour(browser, "empty.html")).operations, /-f NAME/);
  },
};

await withBrowser(scenarios[process.argv[2]]);
