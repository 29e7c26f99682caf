// Elements, figures and tables. Every text reaches the page as a text node, never as markup.

/**
 * @typedef {Node | string | null | false | undefined} Content
 * @typedef {(value: number) => string} Format
 * @typedef {{name: string, help?: string, text?: boolean, cell: (row: Row) => Content,
 *            key?: (row: Row) => number | string}} Column
 */

/**
 * Spells out the characters that would hide or reorder text.
 * @param {string} text
 */
function printable(text) {
  return text.replace(/(?!\t)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (character) => {
    const code = Number(character.codePointAt(0));
    return code < 0x80 ? `\\x${code.toString(16).padStart(2, "0")}` : `\\u{${code.toString(16)}}`;
  });
}

/** @template {Element} T @param {T} element @param {Content[]} content */
function fill(element, ...content) {
  element.replaceChildren();
  for (const part of content)
    if (part) element.append(typeof part === "string" ? printable(part) : part);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag @param {Row} properties @param {Content[]} content
 * @returns {HTMLElementTagNameMap[K]}
 */
function html(tag, properties, ...content) {
  return fill(Object.assign(document.createElement(tag), properties), ...content);
}

/** @param {string} tag @param {Row} attributes @param {Content[]} content */
function svg(tag, attributes, ...content) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  return fill(element, ...content);
}

const wholeNumbers = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

/** @param {number} step @param {string[]} units @returns {Format} */
function scaled(step, units) {
  return (value) => {
    let unit = 0;
    for (; Math.abs(value) >= 999.5 && unit < units.length - 1; unit++) value /= step;
    return threeDigits.format(value) + units[unit];
  };
}

/** @type {Format} */
const asCount = (value) => wholeNumbers.format(value);
/** @type {Format} */
const asPercent = (share) => `${(100 * share).toFixed(share > 0 && share < 0.001 ? 2 : 1)}%`;
/** @type {Format} */
const asSeconds = (microseconds) => `${(microseconds / 1e6).toFixed(3)} s`;
const asTime = scaled(1000, [" ns", " µs", " ms", " s"]);
const asShort = scaled(1000, ["", " k", " M", " G"]);
const asRate = scaled(1000, ["/s", " k/s", " M/s", " G/s"]);
const asBytes = scaled(1024, [" B", " KiB", " MiB", " GiB"]);

/**
 * What so many samples stand for.
 * @param {number} samples
 */
function weightText(samples) {
  return ofEvents
    ? `~${asCount(samples * profile.samples.weight_events)} ${profile.samples.event}`
    : `~${asTime(samples * profile.samples.weight_ns)} on the CPU`;
}

/** @param {Figure} value @param {Format} format */
function figureText(value, format) {
  if (value.value === null) return "n/a";
  return ({ estimate: "~", lower_bound: "≥" }[value.kind] ?? "") + format(value.value);
}

/**
 * A number with its mark, and its interval or its reason.
 * @param {Figure | undefined} value
 * @param {Format} format
 */
function figure(value, format) {
  if (!value) return null;
  const high = typeof value.high === "number" ? format(value.high) : "no upper limit";
  const interval = value.low === undefined ? "" : `95% interval: ${format(value.low)} to ${high}`;
  return html(
    "span",
    { className: value.kind, title: printable(value.why ?? interval) },
    figureText(value, format),
  );
}

/** @param {number} share @param {Content} content */
function bar(share, content) {
  return html("span", { className: "bar", style: `--share: ${100 * share}%` }, content);
}

/** @param {Content[]} content */
function note(...content) {
  return html("p", { className: "soft" }, ...content);
}

/** @param {string} title @param {string} explanation @param {Content[]} content */
function section(title, explanation, ...content) {
  return html("section", {}, html("h2", {}, title), explanation && note(explanation), ...content);
}

/**
 * @param {string} label
 * @param {string[]} options
 * @param {string} value
 * @param {(value: string) => void} choose
 */
function menu(label, options, value, choose) {
  const select = html(
    "select",
    { name: label },
    ...options.map((option) => html("option", { value: option }, option)),
  );
  select.value = value;
  select.onchange = () => choose(select.value);
  return html("label", {}, `${label} `, select);
}

/** @param {() => void} changed */
function searchBox(changed) {
  const label = "Search functions";
  const input = html("input", {
    type: "search",
    placeholder: `${label}  /`,
    ariaLabel: label,
    value: chosen.search,
  });
  input.oninput = () => {
    chosen.search = input.value;
    changed();
  };
  return input;
}

/** For each function, whether the search finds it. With no search, none is found. */
function foundFunctions() {
  const text = chosen.search.toLowerCase();
  return functions.map((_, i) => text !== "" && functionName(i).toLowerCase().includes(text));
}

/**
 * @param {string} name
 * @param {(row: Row) => string | null | undefined} read
 * @param {string} [help]
 * @returns {Column}
 */
function textColumn(name, read, help) {
  return { name, help, text: true, cell: read, key: (row) => read(row) ?? "" };
}

/**
 * @param {string} name
 * @param {(row: Row) => number | null | undefined} read
 * @param {Format} format
 * @param {string} [help]
 * @returns {Column}
 */
function numberColumn(name, read, format, help) {
  const cell = (/** @type {Row} */ row) =>
    typeof read(row) === "number" ? format(Number(read(row))) : null;
  return { name, help, cell, key: (row) => read(row) ?? -1 };
}

/**
 * @param {string} name
 * @param {(row: Row) => Figure | undefined} read
 * @param {Format} format
 * @param {string} [help]
 * @returns {Column}
 */
function figureColumn(name, read, format, help) {
  return {
    name,
    help,
    cell: (row) => figure(read(row), format),
    key: (row) => read(row)?.value ?? -1,
  };
}

/**
 * @param {string} name
 * @param {(row: Row) => Figure | undefined} read
 * @param {string} [help]
 * @returns {Column}
 */
function shareColumn(name, read, help) {
  const cell = (/** @type {Row} */ row) =>
    read(row) && bar(read(row)?.value ?? 0, figure(read(row), asPercent));
  return { ...figureColumn(name, read, asPercent, help), cell };
}

/**
 * Explains the columns in words, for those who have no pointer too.
 * @param {Column[]} columns
 */
function terms(columns) {
  const parts = columns.flatMap(({ name, help }) =>
    help ? [html("b", {}, name), `: ${help} `] : [],
  );
  return parts.length > 0 && html("p", { className: "soft terms" }, ...parts);
}

/**
 * A table that sorts by the columns that have a key, and leaves out those that are empty.
 * @param {Row[]} given @param {Column[]} offered @param {number} page How many rows it shows at first.
 */
function table(given, offered, page = 50) {
  const rows = [...given];
  const columns = offered.filter((column) => rows.some(column.cell));
  const body = html("tbody", {});
  const more = html("button", { onclick: () => show(body.rows.length + 500) });
  const classOf = (/** @type {Column} */ column) => ({ className: column.text ? "text" : "" });

  /** @param {number} count */
  function show(count) {
    const cells = (/** @type {Row} */ row) =>
      columns.map((column) => html("td", classOf(column), column.cell(row)));
    fill(body, ...rows.slice(0, count).map((row) => html("tr", {}, ...cells(row))));
    more.hidden = rows.length <= count;
    fill(more, `Show more (${asCount(rows.length - count)} left)`);
  }

  const headings = columns.map((column) => {
    const heading = html("th", { ...classOf(column), scope: "col" }, column.name);
    const { key } = column;
    if (column.help) heading.title = column.help;
    if (!key) return heading;
    const sort = () => {
      const rising = heading.ariaSort ? heading.ariaSort === "descending" : column.text;
      for (const other of headings) other.ariaSort = null;
      heading.ariaSort = rising ? "ascending" : "descending";
      rows.sort((a, b) => (rising ? 1 : -1) * (Number(key(a) > key(b)) - Number(key(a) < key(b))));
      show(body.rows.length);
    };
    return fill(heading, html("button", { onclick: sort }, column.name));
  });
  show(page);
  return html(
    "div",
    {},
    html("table", {}, html("thead", {}, html("tr", {}, ...headings)), body),
    more,
    terms(columns),
  );
}

/**
 * Bars of one width, with a scale at the top and labels below.
 * @param {{height: number, tip: string}[]} bars @param {string[]} labels @param {string} unit
 */
function barPlot(bars, labels, unit) {
  const [width, top, bottom] = [400, 16, 106];
  const highest = largest(bars.map((one) => one.height));
  const step = width / bars.length;
  const drawn = bars.map(({ height, tip }, i) => {
    const pixels = height > 0 ? Math.max((height / highest) * (bottom - top), 1) : 0;
    const place = {
      x: i * step,
      y: bottom - pixels,
      width: step > 6 ? step - 1 : step,
      height: pixels,
    };
    return svg(
      "rect",
      { ...place, class: "fill", "shape-rendering": "crispEdges" },
      svg("title", {}, tip),
    );
  });
  const marks = labels.map((label, i) => {
    const anchor = i === 0 ? "start" : i === labels.length - 1 ? "end" : "middle";
    return svg(
      "text",
      { x: (width * i) / (labels.length - 1), y: bottom + 14, "text-anchor": anchor },
      label,
    );
  });
  const scale = `${asCount(highest)} ${unit}`;
  const rules = [top, bottom].map((y) => svg("path", { class: "axis", d: `M0 ${y}H${width}` }));
  return svg(
    "svg",
    { viewBox: `0 0 ${width} 124`, role: "img", "aria-label": `Up to ${scale}` },
    ...rules,
    svg("text", { y: top - 4 }, scale),
    ...drawn,
    ...marks,
  );
}
