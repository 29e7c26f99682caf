// Times a page: how soon it can be used, and how long its views and zooms take to be drawn.
import { withBrowser } from "./chromium.mjs";

async function time(action) {
  const start = performance.now();
  await action();
  return performance.now() - start;
}

function show(label, milliseconds) {
  console.log(`  ${label.padEnd(28)} ${(milliseconds / 1000).toFixed(3).padStart(6)} s`);
}

/** From the press of the button to the end of the next frame, by the page's own clock. */
async function timeZoom(browser, across, level) {
  await browser.run(() => {
    const drawn = (done) => (event) =>
      requestAnimationFrame(() => setTimeout(() => done(performance.now() - event.timeStamp)));
    window.zoomTime = new Promise((done) => addEventListener("click", drawn(done), { once: true }));
  });
  await browser.click(".flame", across, level * 19 + 9);
  return browser.run(() => window.zoomTime);
}

await withBrowser(async (browser) => {
  show(
    "page, until usable",
    await time(() => browser.open(process.argv[2]).then(() => browser.settle())),
  );
  for (const view of ["flame", "timeline"]) {
    show(`view ${view}`, await time(() => browser.view(view)));
    const times = [];
    for (const across of [0.1, 0.5, 0.9])
      for (const level of [1, 3, 6, 0]) times.push(await timeZoom(browser, across, level));
    times.sort((a, b) => a - b);
    show(`  median of ${times.length} zooms`, times[times.length / 2]);
    show("  slowest", times.at(-1));
  }
  show("view functions", await time(() => browser.view("functions")));
});
