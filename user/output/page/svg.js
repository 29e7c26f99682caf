// Zoom and search in the SVG pictures. They can be read without it.
"use strict";
(() => {
  const picture = document.documentElement;
  const WIDTH = Number(picture.dataset.width);
  const CHARACTER = Number(picture.dataset.character);
  const HELP = "Click a frame to zoom in. Esc zooms out, and / searches.";
  // Positions are written with four decimals.
  const ROUNDING = 0.001;
  const status = /** @type {Element} */ (document.getElementById("status"));

  /** @param {Element} group */
  function readFrame(group) {
    const [title, rect, label] = group.children;
    const [x, y, width] = ["x", "y", "width"].map((key) => Number(rect.getAttribute(key)));
    return { group, rect, label, x, y, width, name: String(title.textContent).split("\n")[0] };
  }

  /** @typedef {{span: number, times: Element[], frames: ReturnType<typeof readFrame>[]}} Panel */
  /** @type {Panel[]} */
  const panels = [...document.querySelectorAll(".panel")].map((group) => ({
    span: Number(group.getAttribute("data-span")),
    times: [...group.querySelectorAll(".time")],
    frames: [...group.querySelectorAll(".f")].map(readFrame),
  }));

  /** @param {Panel} panel @param {number} from @param {number} width */
  function zoom(panel, from, width) {
    for (const frame of panel.frames) {
      const left = Math.max(frame.x, from);
      const shown = Math.min(frame.x + frame.width, from + width) - left;
      if (frame.group.classList.toggle("outside", shown < ROUNDING)) continue;
      const x = ((left - from) / width) * WIDTH;
      const pixels = (shown / width) * WIDTH;
      const room = Math.floor((pixels - 6) / CHARACTER);
      frame.rect.setAttribute("x", String(x));
      frame.rect.setAttribute("width", String(pixels));
      frame.label.setAttribute("x", String(x + 3));
      frame.label.textContent =
        frame.name.length <= room
          ? frame.name
          : room < 3
            ? ""
            : `${frame.name.slice(0, room - 1)}…`;
    }
    panel.times.forEach((time, i) => {
      const place = (from + (width * i) / (panel.times.length - 1)) / WIDTH;
      time.textContent = `${(place * panel.span).toFixed(3)} s`;
    });
  }

  /**
   * Marks the frames, and returns the share under them.
   * @param {Panel} panel
   * @param {string} text
   */
  function search(panel, text) {
    const found = panel.frames.filter((frame) =>
      frame.group.classList.toggle("found", text !== "" && frame.name.toLowerCase().includes(text)),
    );
    let covered = 0;
    let end = 0;
    for (const frame of found.sort((a, b) => a.x - b.x)) {
      covered += Math.max(0, frame.x + frame.width - Math.max(end, frame.x));
      end = Math.max(end, frame.x + frame.width);
    }
    return `${((100 * covered) / WIDTH).toFixed(1)}%`;
  }

  const input = /** @type {HTMLInputElement} */ (
    document.createElementNS("http://www.w3.org/1999/xhtml", "input")
  );
  input.type = "search";
  input.placeholder = input.ariaLabel = "Search functions";
  input.addEventListener("input", () => {
    const shares = panels.map((panel) => search(panel, input.value.toLowerCase()));
    status.textContent = input.value
      ? `Drawn frames that match cover ${shares.join(" and ")}.`
      : HELP;
  });
  document.getElementById("tools")?.append(input);
  status.textContent = HELP;

  for (const panel of panels)
    for (const frame of panel.frames)
      frame.group.addEventListener("click", () => zoom(panel, frame.x, frame.width));
  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape") panels.forEach((panel) => zoom(panel, 0, WIDTH));
    if (event.key === "/" && event.target !== input) {
      event.preventDefault();
      input.focus();
    }
  });
})();
