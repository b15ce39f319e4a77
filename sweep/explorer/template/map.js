// The overview: a heatmap over two axes, or points with their intervals along one.

const minus = (first, second) => (first === null || second === null ? null : first - second);
const equivalentOf = (curve) => (curve.valid ? curve.predicted : null);
const QUANTITIES = {
  exponent: { text: "measured exponent", of: (curve) => curve.exponent },
  theory: { text: "claimed exponent", of: (curve) => curve.theory },
  difference: { text: "measured − claim", of: (curve) => minus(curve.exponent, curve.theory), isGap: true },
  equivalent: { text: "equivalent’s exponent", of: equivalentOf },
  residual: {
    text: "measured − equivalent",
    of: (curve) => minus(curve.exponent, equivalentOf(curve)),
    isGap: true,
  },
  value: { text: "value at one n", of: (curve) => curve.centre[view.size] },
};
const LEAST_GAP = 0.25; // at the end of the colour scale, so that mere noise stays pale
const MOST_TICKS = 16;
const TICK_CHARACTERS = 56;

// Those that have a value somewhere in the variable.
function usefulQuantities() {
  const { exponent, theory, predicted, valid } = view.variable.fits;
  const isMeasured = exponent.some((value) => value !== null);
  const isClaimed = theory.some((value) => value !== null);
  const isPredicted = predicted.some((value, index) => value !== null && valid[index]);
  const useful = {
    exponent: isMeasured,
    theory: isClaimed,
    difference: isMeasured && isClaimed,
    equivalent: isPredicted,
    residual: isMeasured && isPredicted,
    value: true,
  };
  const names = Object.keys(QUANTITIES).filter((name) => useful[name]);
  return isMeasured ? names : names.reverse();
}

function quantityLabel(cells) {
  const { exponentLabel, longName } = view.variable;
  if (view.quantity === "value") return `log₁₀ of the ${longName} at n = ${result.n[view.size]}`;
  const isPerN = cells.map((cell) => cell.exponential);
  const unit = isPerN.every(Boolean) ? ", per n" : isPerN.some(Boolean) ? ", per n without noise" : "";
  return (view.quantity === "exponent" ? exponentLabel : QUANTITIES[view.quantity].text) + unit;
}

function cellAt(column, row) {
  const curve = curveAt({ ...view.at, [view.x]: column, [view.y]: row });
  return { ...curve, column, row, value: QUANTITIES[view.quantity].of(curve) };
}

function hoverText(cell) {
  const rows = numbersOf(cell, 4);
  if (cell.value !== null && QUANTITIES[view.quantity].isGap) {
    rows.set(QUANTITIES[view.quantity].text, number(cell.value, 3));
  }
  if (cell.value !== null && view.quantity === "value") {
    rows.set(`at n = ${result.n[view.size]}`, number(10 ** cell.value, 4));
  }
  rows.set("verdict", VERDICTS[cell.verdict].text);
  const name = nameOf(cell, [view.x, view.y].filter(Boolean));
  return [`<b>${inert(name)}</b>`, ...[...rows].map((row) => inert(row.join(": ")))].join("<br>");
}

// Cells are of equal size, so ticks stand at values. They are counted from the last, which may be ∞.
function cellAxis(dim, isAcross) {
  const { symbol, labels, numeric } = axes.get(dim);
  const widest = Math.max(...labels.map((label) => label.length));
  const room = isAcross && numeric ? TICK_CHARACTERS / (widest + 2) : MOST_TICKS;
  const step = Math.ceil(labels.length / Math.max(room, 1));
  const ticks = places(dim).filter((place) => (labels.length - 1 - place) % step === 0);
  return {
    ...AXIS,
    type: "linear",
    title: { text: inert(symbol), font: { size: 15 }, standoff: 8 },
    range: [-0.5, labels.length - 0.5],
    showgrid: false,
    tickvals: ticks,
    ticktext: ticks.map((place) => inert(labels[place])),
    uirevision: dim,
  };
}

function colours(cells) {
  if (!QUANTITIES[view.quantity].isGap) return { colorscale: "Viridis", zauto: true };
  const reach = cells.reduce((widest, cell) => Math.max(widest, Math.abs(cell.value)), LEAST_GAP);
  const stops = ["#2166ac", "#92c5de", "#f7f7f7", "#f4a582", "#b2182b"];
  const colorscale = stops.map((colour, index) => [index / 4, colour]);
  return { colorscale, zauto: false, zmin: -reach, zmax: reach };
}

function marks(name, cells, marker) {
  const [x, y] = ["column", "row"].map((key) => cells.map((cell) => cell[key]));
  return { type: "scatter", mode: "markers", name, x, y, marker, hoverinfo: "skip" };
}

// As in the figures, a slice without any claim has no marks.
function verdictMarks(cells, size, color) {
  const isClaimed = cells.some((cell) => cell.theory !== null);
  byId("no-claim").hidden = isClaimed;
  const judged = cells.filter((cell) => isClaimed && cell.value !== null);
  const marker = { size, color, line: { color: INK, width: 1 } };
  return Object.entries(VERDICTS)
    .filter(([, { symbol }]) => symbol)
    .map(([verdict, { text, symbol }]) =>
      marks(text, judged.filter((cell) => cell.verdict === verdict), { ...marker, symbol }),
    );
}

function hatching(name, cells, bgcolor, shape) {
  return {
    type: "bar",
    name,
    x: cells.map((cell) => cell.column),
    base: cells.map((cell) => cell.row - 0.5),
    y: cells.map(() => 1),
    width: 1,
    marker: { color: bgcolor, pattern: { shape, bgcolor, fgcolor: "#9aa4ae", size: 8, solidity: 0.12 } },
    hoverinfo: "skip",
  };
}

function incompleteHatching(cells) {
  return hatching("some cells missing", cells, "rgba(255, 255, 255, 0.15)", ".");
}

// Around the chosen cell.
function frame() {
  const [column, row] = [view.at[view.x], view.at[view.y]];
  const height = view.y ? { y0: row - 0.5, y1: row + 0.5 } : { yref: "paper", y0: 0, y1: 1 };
  const box = { type: "rect", x0: column - 0.5, x1: column + 0.5, ...height };
  return [
    { ...box, line: { color: "white", width: view.y ? 5 : 0 } },
    { ...box, line: { color: "#e4002b", width: view.y ? 2.5 : 1.5 } },
  ];
}

function drawHeatmap() {
  const rows = places(view.y).map((row) => places(view.x).map((column) => cellAt(column, row)));
  const cells = rows.flat();
  const heatmap = {
    type: "heatmap",
    x: places(view.x),
    y: places(view.y),
    z: rows.map((row) => row.map((cell) => cell.value)),
    text: rows.map((row) => row.map(hoverText)),
    hoverinfo: "text",
    ...colours(cells),
    showscale: cells.some((cell) => cell.value !== null),
    colorbar: { title: { text: inert(quantityLabel(cells)), side: "right" }, thickness: 14, outlinewidth: 0 },
  };
  const markSize = Math.min(9, 220 / Math.max(lengthOf(view.x), lengthOf(view.y)));
  const overlays = [
    hatching("no value", cells.filter((cell) => cell.value === null), "#eceff2", "/"),
    incompleteHatching(cells.filter((cell) => cell.value !== null && cell.missing)),
    ...verdictMarks(cells, markSize, "white"),
  ];
  return draw("map", [heatmap, ...overlays], {
    xaxis: cellAxis(view.x, true),
    yaxis: cellAxis(view.y, false),
    barmode: "overlay",
    hovermode: "closest",
    shapes: frame(),
  });
}

function theoryMarks(cells) {
  const along = (name, valueOf, symbol) => {
    const points = cells.map((cell) => ({ ...cell, row: valueOf(cell) }));
    const marker = { symbol, size: 13, color: INK, line: { color: INK, width: 1.5 } };
    return marks(name, points.filter((point) => point.row !== null), marker);
  };
  const claimed = (kind) => (cell) => (cell.claim === kind ? cell.theory : null);
  return [
    along("claim, Θ", claimed("Theta"), "line-ew"),
    along("claim, O", claimed("O"), "triangle-down-open"),
    along("equivalent", equivalentOf, "x-thin"),
  ];
}

function drawPoints() {
  const cells = places(view.x).map((column) => cellAt(column, 0));
  const isExponent = view.quantity === "exponent";
  const points = {
    type: "scatter",
    mode: "markers",
    name: isExponent ? "measured, with its 95% interval" : QUANTITIES[view.quantity].text,
    x: places(view.x),
    y: cells.map((cell) => cell.value),
    error_y: { visible: isExponent, array: cells.map((cell) => minus(cell.high, cell.exponent)), color: BLUE },
    marker: { color: BLUE, size: 8 },
    text: cells.map(hoverText),
    hoverinfo: "text",
  };
  // A column with no value is hatched from bottom to top, on an axis of its own, and can be clicked.
  const empty = cells.filter((cell) => cell.value === null);
  const columns = [
    { ...hatching("no value", empty, "#eceff2", "/"), hovertext: empty.map(hoverText), hoverinfo: "text" },
    incompleteHatching(cells.filter((cell) => cell.value !== null && cell.missing)),
  ];
  const verdicts = verdictMarks(cells.map((cell) => ({ ...cell, row: cell.value })), 13, BLUE);
  const theory = isExponent ? theoryMarks(cells) : [];
  const onTop = [...theory, points, ...verdicts].map((trace) => ({ ...trace, yaxis: "y2" }));
  return draw("map", [...columns, ...onTop], {
    xaxis: cellAxis(view.x, true),
    yaxis: { visible: false, range: [-0.5, 0.5], fixedrange: true },
    yaxis2: { ...GRID, overlaying: "y", tickmode: "auto", title: { text: inert(quantityLabel(cells)) } },
    barmode: "overlay",
    hovermode: "x",
    shapes: frame(),
  });
}

let drawnMap = "";

function drawMap() {
  const { dims, longName } = view.variable;
  const fixed = phrasesOf(dims.filter((dim) => dim !== view.x && dim !== view.y), view.at);
  byId("map-title").textContent = [longName, fixed.join(", ")].filter(Boolean).join(": ");
  // A large map is slow to draw, and another cell of the same slice only moves the frame.
  const wanted = JSON.stringify([view.variable.name, view.quantity, view.size, view.x, view.y, fixed]);
  if (wanted === drawnMap) return Plotly.relayout("map", { shapes: frame() });
  drawnMap = wanted;
  return view.y ? drawHeatmap() : drawPoints();
}
