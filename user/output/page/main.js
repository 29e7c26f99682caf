// The frame of the page: its header, its views and its keys.

/** @typedef {{content: Content[], draw?: () => void}} View `draw` runs once it is on the page. */

/** @type {Record<string, {title: string, build: () => View, ranged?: boolean}>} */
const VIEWS = {
  overview: { title: "Overview", build: overviewView },
  operations: { title: "Operations", build: operationsView },
  flame: { title: "Flame graph", build: graphView, ranged: true },
  timeline: { title: "Timeline", build: timelineView, ranged: true },
  functions: { title: "Functions", build: functionsView, ranged: true },
  actors: { title: "Actors", build: actorsView },
  waiting: { title: "Waiting", build: wasteView },
  processes: { title: "Processes", build: processesView },
};

const main = html("main", {});
const links = Object.entries(VIEWS).map(([name, { title }]) =>
  html("a", { href: `#${name}` }, title),
);
/** @type {{name: string, view?: View}} */
const shown = { name: "" };

/** @param {boolean | undefined} applies */
function rangeBanner(applies) {
  if (!chosen.range) return null;
  const range = chosen.range.map(asSeconds).join(" to ");
  const text = applies
    ? `Showing ${range}: ${asCount(sum(chosen.samples))} samples.`
    : `This view covers the whole run. The range ${range} applies to the flame graph, the timeline and the functions.`;
  return html(
    "section",
    { className: "range" },
    text,
    html("button", { onclick: () => showRange(null) }, "Clear range"),
  );
}

/** @param {string} name */
function showView(name) {
  shown.name = Object.hasOwn(VIEWS, name) ? name : "overview";
  if (name && location.hash !== `#${shown.name}`) location.hash = shown.name;
  for (const link of links) link.ariaCurrent = link.hash === `#${shown.name}` ? "page" : null;
  shown.view = VIEWS[shown.name].build();
  fill(main, rangeBanner(VIEWS[shown.name].ranged), ...shown.view.content);
  shown.view.draw?.();
}

/** @param {[number, number] | null} range */
function showRange(range) {
  const focused = document.activeElement?.getAttribute("name");
  chooseRange(range);
  showView(shown.name);
  if (focused) document.getElementsByName(focused)[0]?.focus();
}

/** @param {boolean} dark */
function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  fill(themeButton, dark ? "Light" : "Dark");
  shown.view?.draw?.();
}

/** @param {KeyboardEvent} event */
function pressKey(event) {
  if (
    event.ctrlKey ||
    event.altKey ||
    event.metaKey ||
    document.activeElement?.matches("input, select")
  )
    return;
  if (/^\d$/.test(event.key)) links[Number(event.key) - 1]?.click();
  if (event.key === "/") {
    event.preventDefault();
    /** @type {HTMLElement | null} */ (main.querySelector("[type=search]"))?.focus();
  }
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const themeButton = html("button", {
  id: "theme",
  title: "Switch the colours",
  onclick: () => setTheme(document.documentElement.dataset.theme !== "dark"),
});
const target = profile.target ?? "";

document.title = printable(`${target} · aeprof`);
document.body.append(
  html(
    "header",
    {},
    html(
      "div",
      { className: "top" },
      html("span", { className: "brand" }, "aeprof"),
      html("h1", { title: printable(target) }, target),
      themeButton,
    ),
    html("nav", {}, ...links),
  ),
  main,
  html(
    "footer",
    { className: "soft" },
    "~ marks an estimate, ≥ a lower bound, and n/a what is not known; point at one for its 95% interval or its reason. ",
    `Keys: 1 to ${links.length} choose a view, and / searches.`,
  ),
);
prefersDark.onchange = () => setTheme(prefersDark.matches);
addEventListener(
  "hashchange",
  () => location.hash !== `#${shown.name}` && showView(location.hash.slice(1)),
);
addEventListener("resize", () => shown.view?.draw?.());
addEventListener("keydown", pressKey);
setTheme(prefersDark.matches);
showView(location.hash.slice(1));
