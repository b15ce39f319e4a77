// The content, what the reader has chosen of it, and the words for both.

async function unpacked(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length).map((_, i) => binary.charCodeAt(i));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

const byId = (id) => document.getElementById(id);
const result = await unpacked(byId("content").textContent);
const axes = new Map(result.axes.map((axis) => [axis.name, axis]));

// `x` and `y` are axes, or "" for none. `at` has a position on every axis, so it is one curve.
// `size` is the position along n of the quantity "value".
const view = {
  variable: result.variables.find((variable) => variable.name === result.first.variable),
  quantity: "exponent",
  size: null,
  x: result.first.x,
  y: result.first.y,
  at: result.first.at,
};

const lengthOf = (dim) => (dim ? axes.get(dim).labels.length : 1);
const places = (dim) => [...Array(lengthOf(dim)).keys()];
const pick = (lists, index) =>
  Object.fromEntries(Object.entries(lists).map(([part, values]) => [part, values[index]]));

function curveAt(at) {
  const { dims, fits, points, derived } = view.variable;
  const index = dims.reduce((before, dim) => before * lengthOf(dim) + at[dim], 0);
  const follows = derived.map((phrases) => phrases[index]);
  return { at, follows, ...pick(fits, index), ...pick(points, index) };
}

// Marks are those of the figures.
const VERDICTS = {
  matches: {
    text: "matches", colour: "#1b7a43", glyph: "",
    meaning: "The measurement bears the claim out.",
  },
  within_bound: {
    text: "within the bound", colour: "#17708a", symbol: "triangle-down", glyph: "▽",
    meaning: "The claim is O, and the curve keeps to it.",
  },
  pre_asymptotic: {
    text: "pre-asymptotic", colour: "#8a6200", symbol: "circle", glyph: "○",
    meaning: "The equivalent explains the curve, and reaches the claim at larger n.",
  },
  truncated: {
    text: "truncated", colour: "#6b4fa1", symbol: "square", glyph: "□",
    meaning: "The finite rank keeps the curve from the claim.",
  },
  undetermined: {
    text: "undetermined", colour: "#616b76", symbol: "diamond-tall", glyph: "◇",
    meaning: "There is no claim, or too little to decide it.",
  },
  contradicts: {
    text: "contradicts", colour: "#b3261e", symbol: "x", glyph: "✕",
    meaning: "The measurement rules the claim out.",
  },
};

// Plotly reads tags and formulas in its labels, so any text from the result goes through this first.
const inert = (text) => text.replace(/[&<>$]/g, (mark) => `&#${mark.charCodeAt(0)};`);

function number(value, digits = 6) {
  const rounded = Number(value.toPrecision(digits));
  const isModerate = rounded === 0 || (Math.abs(rounded) >= 1e-4 && Math.abs(rounded) < 1e6);
  return (isModerate ? String(rounded) : rounded.toExponential()).replaceAll("-", "−");
}

const unitOf = (curve) => (curve.exponential ? " per n" : "");
const phrasesOf = (dims, at) => dims.map((dim) => axes.get(dim).phrases[at[dim]]);

function nameOf(curve, dims) {
  const follows = curve.follows.length ? ` (${curve.follows.join(", ")})` : "";
  return phrasesOf(dims, curve.at).join(", ") + follows;
}

// The names and the texts of a curve's numbers.
function numbersOf(curve, digits) {
  const spell = (value) => number(value, digits);
  const rows = new Map([["exponent", "none"]]);
  if (curve.exponent !== null) rows.set("exponent", spell(curve.exponent) + unitOf(curve));
  if (curve.low !== null) rows.set("95% interval", `${spell(curve.low)} to ${spell(curve.high)}`);
  rows.set("claim", "none");
  if (curve.theory !== null) {
    const claim = curve.claim === "O" ? `at most ${spell(curve.theory)} (O` : `${spell(curve.theory)} (Θ`;
    rows.set("claim", `${claim}, ${curve.label})`);
  }
  if (curve.predicted !== null) {
    const doubt = curve.valid ? "" : ", not expected to hold here";
    rows.set("equivalent", spell(curve.predicted) + doubt);
  }
  if (curve.missing) rows.set("missing cells", curve.missing.toLocaleString("en"));
  return rows;
}

const INK = "#1f2933";
const BLUE = "#1f77b4";
const AXIS = { showline: true, linecolor: "#9aa4ae", ticks: "outside", zeroline: false, automargin: true };
const GRID = { ...AXIS, gridcolor: "#eceff2" };

function draw(id, traces, layout) {
  const common = {
    font: { family: "system-ui, sans-serif", size: 13, color: INK },
    margin: { l: 64, r: 16, t: 28, b: 48 },
    hoverlabel: { bgcolor: "white", bordercolor: "#9aa4ae", font: { color: INK }, align: "left" },
    showlegend: true,
    legend: { orientation: "h", x: 0, y: 0, yref: "container", yanchor: "bottom", traceorder: "normal" },
  };
  const config = {
    responsive: true,
    displaylogo: false,
    modeBarButtons: [["toImage", "resetScale2d"]],
    toImageButtonOptions: { format: "svg", filename: id, width: null, height: null },
  };
  return Plotly.react(byId(id), traces, { ...common, ...layout }, config);
}
