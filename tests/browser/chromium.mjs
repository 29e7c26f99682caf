// Drives a headless Chromium over its DevTools pipe, and notes every error and request.
import { spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const FLAGS = [
  "--headless",
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--remote-debugging-pipe",
  "--host-resolver-rules=MAP * ~NOTFOUND",
  // Chromium refuses to start as root with its sandbox.
  ...(process.getuid() === 0 ? ["--no-sandbox"] : []),
];
const KEY_CODES = {
  Enter: 13,
  Escape: 27,
  ArrowLeft: 37,
  ArrowUp: 38,
  ArrowRight: 39,
  ArrowDown: 40,
};

class Browser extends EventEmitter {
  problems = [];
  #lastId = 0;
  #session;
  #url;

  constructor(home) {
    super();
    this.child = spawn(process.env.CHROMIUM ?? "chromium", [...FLAGS, `--user-data-dir=${home}`], {
      stdio: ["ignore", "ignore", "ignore", "pipe", "pipe"],
      env: { ...process.env, HOME: home, TMPDIR: home },
    });
    let pending = "";
    this.child.stdio[4].setEncoding("utf8").on("data", (data) => {
      const messages = (pending + data).split("\0");
      pending = messages.pop();
      for (const message of messages.map((text) => JSON.parse(text)))
        this.emit(message.method ?? `reply ${message.id}`, message.params ?? message);
    });
    for (const event of ["Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"])
      this.on(event, (details) => this.problems.push(JSON.stringify(details)));
    this.on("Network.requestWillBeSent", ({ request: { url } }) => {
      if (url !== this.#url && !url.startsWith("data:")) this.problems.push(`request for ${url}`);
    });
  }

  async send(method, params = {}) {
    const id = ++this.#lastId;
    this.child.stdio[3].write(
      `${JSON.stringify({ id, method, params, sessionId: this.#session })}\0`,
    );
    const [{ result, error }] = await once(this, `reply ${id}`);
    if (error) throw new Error(`${method}: ${error.message}`);
    return result;
  }

  async attach() {
    const { targetId } = await this.send("Target.createTarget", { url: "about:blank" });
    this.#session = (
      await this.send("Target.attachToTarget", { targetId, flatten: true })
    ).sessionId;
    for (const domain of ["Page", "Runtime", "Log", "Network"]) await this.send(`${domain}.enable`);
    await this.resize(1280, 900);
  }

  resize(width, height) {
    return this.send("Emulation.setDeviceMetricsOverride", {
      width,
      height,
      deviceScaleFactor: 1,
      mobile: false,
    });
  }

  async open(path) {
    this.#url = pathToFileURL(path).href;
    await Promise.all([
      once(this, "Page.loadEventFired"),
      this.send("Page.navigate", { url: this.#url }),
    ]);
  }

  /** Calls `action` in the page, and returns its result. */
  async run(action, ...values) {
    const expression = `(${action})(...${JSON.stringify(values)})`;
    const { result, exceptionDetails } = await this.send("Runtime.evaluate", {
      expression,
      returnByValue: true,
      awaitPromise: true,
    });
    if (exceptionDetails)
      throw new Error(`${expression}: ${exceptionDetails.exception.description}`);
    return result.value;
  }

  /** Waits until the page has drawn what was asked of it. */
  settle() {
    return this.run(() => new Promise((done) => requestAnimationFrame(() => setTimeout(done))));
  }

  texts(selector) {
    return this.run(
      (all) => [...document.querySelectorAll(all)].map((found) => found.textContent),
      selector,
    );
  }

  /** A point in an element: a share of its width, and pixels from its top or else its middle. */
  point(selector, across = 0.5, down = null) {
    const find = (wanted, share, pixels) => {
      const element = document.querySelector(wanted);
      element.scrollIntoView({ block: "nearest" });
      const box = element.getBoundingClientRect();
      return { x: box.x + box.width * share, y: box.y + (pixels ?? box.height / 2) };
    };
    return this.run(find, selector, across, down);
  }

  async drag(from, to) {
    const steps = [
      ["mouseMoved", from],
      ["mousePressed", from],
      ["mouseMoved", to],
      ["mouseReleased", to],
    ];
    for (const [type, place] of steps)
      await this.send("Input.dispatchMouseEvent", {
        type,
        ...place,
        button: "left",
        clickCount: 1,
      });
    await this.settle();
  }

  async click(...where) {
    const place = await this.point(...where);
    await this.drag(place, place);
  }

  async press(...keys) {
    for (const key of keys) {
      const text = key === "Enter" ? "\r" : key.length === 1 ? key : undefined;
      for (const type of ["keyDown", "keyUp"])
        await this.send("Input.dispatchKeyEvent", {
          type,
          key,
          text,
          windowsVirtualKeyCode: KEY_CODES[key],
        });
    }
    await this.settle();
  }

  async choose(name, value) {
    const pick = (selector, wanted) => {
      const select = document.querySelector(selector);
      select.value = wanted;
      if (select.value !== wanted) throw new Error("no such option");
      select.dispatchEvent(new Event("change"));
    };
    await this.run(pick, `select[name="${name}"]`, value);
  }

  /** Goes to a view by its link, and waits until it is shown. */
  async view(name) {
    const link = `nav a[href="#${name}"]`;
    await this.click(link);
    while (!(await this.texts(`${link}[aria-current]`)).length) await this.settle();
  }

  async screenshot(path) {
    writeFileSync(path, (await this.send("Page.captureScreenshot")).data, "base64");
  }

  async close() {
    this.#session = undefined;
    this.send("Browser.close");
    await once(this.child, "exit");
  }
}

/** Runs `use` with a new browser. Fails if a page logged anything or asked for anything. */
export async function withBrowser(use) {
  const home = mkdtempSync(join(tmpdir(), "chromium-"));
  const browser = new Browser(home);
  try {
    await browser.attach();
    await use(browser);
  } finally {
    await browser.close();
    rmSync(home, { recursive: true, force: true, maxRetries: 10 });
    for (const problem of browser.problems) console.error(problem);
  }
  if (browser.problems.length) throw new Error("the page had errors or made requests");
}
