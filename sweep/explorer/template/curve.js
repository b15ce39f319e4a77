// The chosen cell: its verdict, its numbers, its learning curve and its local slopes.

const MOST_SIZE_TICKS = 11;
const PALE_BLUE = "#dbe9f3";
const powers = (logs) => logs.map((log) => (log === null ? null : 10 ** log));
const known = (values) => values.filter((value) => value !== null);

function padded(values, least) {
  const [low, high] = values.length ? [Math.min(...values), Math.max(...values)] : [0, 0];
  const margin = Math.max(0.06 * (high - low), (least - (high - low)) / 2);
  return [low - margin, high + margin];
}

// Plotly's own choice crowds a short axis. These are decades, then 1, 2 and 5, then equal steps.
function logStep([low, high]) {
  if (high - low > 2.2) return Math.ceil((high - low) / 6);
  if (high - low > 0.9) return "D2";
  const rough = (10 ** high - 10 ** low) / 3;
  const decade = 10 ** Math.floor(Math.log10(rough));
  return `L${decade * ([5, 2].find((step) => step * decade <= rough) ?? 1)}`;
}

// One closed shape for each run of sizes that has a band.
function band(curve) {
  const runs = [[]];
  result.n.forEach((_, i) => (curve.top[i] === null ? runs.push([]) : runs.at(-1).push(i)));
  const floor = Math.min(...known([...curve.centre, ...curve.bottom])) - 10; // for a band down to 0
  const corners = runs.flatMap((run) => [
    ...run.map((i) => [result.n[i], curve.top[i]]),
    ...[...run].reverse().map((i) => [result.n[i], curve.bottom[i] ?? floor]),
    [null, null],
  ]);
  return {
    name: "10 to 90% of the seeds",
    x: corners.map(([n]) => n),
    y: powers(corners.map(([, log]) => log)),
    mode: "lines",
    fill: "toself",
    fillcolor: PALE_BLUE,
    line: { color: PALE_BLUE, width: runs.some((run) => run.length === 1) ? 6 : 0 }, // or a lone size has no area
    hoverinfo: "skip",
    legendrank: 2,
  };
}

function slopeText(curve) {
  if (curve.exponent === null) return "";
  return curve.bent ? ", not straight" : `, slope ${curve.estimate}${unitOf(curve)}`;
}

function pointText(curve, i) {
  const lines = [`<b>n = ${result.n[i]}</b>`];
  const values = { [result.statistic]: curve.centre[i], equivalent: curve.equivalent[i] };
  for (const [name, log] of Object.entries(values)) {
    if (log !== null) lines.push(`${name}: ${number(10 ** log, 4)}`);
  }
  lines.push(`seeds: ${curve.seeds[i]}${curve.partial[i] ? ", without the unresolved ones" : ""}`);
  return lines.join("<br>");
}

function measuredLines(curve) {
  const hasSeeds = curve.seeds.some((count) => count > 1);
  const line = {
    name: (hasSeeds ? result.statistic : "measured") + slopeText(curve),
    x: result.n,
    y: powers(curve.centre),
    mode: "lines+markers",
    line: { color: BLUE, width: 2 },
    text: result.n.map((_, i) => pointText(curve, i)),
    hoverinfo: "text",
    legendrank: 1,
  };
  const leftOut = {
    name: "left out of the fit",
    x: result.n,
    y: powers(curve.centre.map((log, i) => (curve.inFit[i] ? null : log))),
    mode: "markers",
    marker: { color: "white", size: 8, line: { color: BLUE, width: 1.5 } },
    hoverinfo: "skip",
  };
  return [...(hasSeeds ? [band(curve)] : []), line, leftOut];
}

// A line of theory, and its slopes on the lower panel.
function guideLines(curve, name, logs, dash, symbol) {
  const abscissa = result.n.map((n) => (curve.exponential ? n / Math.LN10 : Math.log10(n)));
  const rises = logs.slice(1).map((log, i) => minus(log, logs[i]));
  const slopes = rises.map((rise, i) => (rise === null ? null : rise / (abscissa[i + 1] - abscissa[i])));
  const style = (values) => ({
    name: inert(name),
    legendgroup: dash,
    mode: known(values).length > 1 ? "lines" : "markers",
    line: { color: INK, width: 1.4, dash },
    marker: { symbol, size: 10, color: INK, line: { color: INK, width: 1.4 } },
    hoverinfo: "skip",
  });
  return [
    { ...style(logs), x: result.n, y: powers(logs) },
    { ...style(slopes), x: midpoints(curve), y: slopes, yaxis: "y2", showlegend: false },
  ];
}

function midpoints(curve) {
  const middle = (low, high) => (curve.exponential ? (low + high) / 2 : Math.sqrt(low * high));
  return result.n.slice(1).map((n, i) => middle(result.n[i], n));
}

function localSlopes(curve) {
  const slopes = curve.local.slice(0, -1);
  const text = (slope, i) => `<b>n = ${result.n[i]} to ${result.n[i + 1]}</b><br>slope: ${number(slope ?? NaN, 4)}`;
  return {
    name: "local slope",
    x: midpoints(curve),
    y: slopes,
    yaxis: "y2",
    mode: "lines+markers",
    line: { color: BLUE, width: 2 },
    text: slopes.map(text),
    hoverinfo: "text",
    showlegend: false,
  };
}

function gapNotes(curve, position) {
  const gaps = result.n.map((n, i) => ({ n, i })).filter(({ i }) => curve.centre[i] === null);
  return gaps.map(({ n, i }) => ({
    text: curve.seeds[i] ? "not positive" : "no value",
    x: position(n),
    y: 0.7,
    yref: "paper",
    textangle: -90,
    showarrow: false,
    font: { color: "#b3261e", size: 12 },
  }));
}

function drawLines(curve) {
  const claimed =
    curve.claim === "O"
      ? guideLines(curve, `${curve.label}, O (bound on the slope)`, curve.claimed, "dashdot", "triangle-down-open")
      : guideLines(curve, `${curve.label}, Θ`, curve.claimed, "dash", "line-ew");
  const equivalent = guideLines(curve, "deterministic equivalent", curve.equivalent, "dot", "x-thin");
  const traces = [...measuredLines(curve), localSlopes(curve), ...claimed, ...equivalent];
  // A loose bound must not stretch the axes.
  const logs = known([...curve.centre, ...curve.bottom, ...curve.top, ...curve.equivalent]);
  const range = padded(logs, 0.3);
  const slopes = known([...curve.local, ...equivalent[1].y, ...(curve.claim === "O" ? [] : claimed[1].y)]);
  const slopeUnit = curve.exponential ? Math.min(1, Math.abs(slopes[0]) || 1) : 1;
  const hasSlopes = known(curve.local).length > 0;
  const position = (n) => (curve.exponential ? n : Math.log10(n));
  const shown = traces.filter((trace) => known(trace.y).length && (hasSlopes || !trace.yaxis));
  return draw("curve", shown.length ? shown : [{ x: [], y: [], showlegend: false }], {
    xaxis: {
      ...GRID,
      title: { text: "n", font: { size: 15 }, standoff: 4 },
      type: curve.exponential ? "linear" : "log",
      range: padded(result.n.map(position), 0.2),
      anchor: hasSlopes ? "y2" : "y",
      ...(result.n.length <= MOST_SIZE_TICKS && { tickvals: result.n, ticktext: result.n.map(String) }),
    },
    yaxis: {
      ...GRID,
      title: { text: inert(view.variable.word), standoff: 10 },
      type: "log",
      range,
      dtick: logStep(range),
      domain: [hasSlopes ? 0.35 : 0, 1],
      exponentformat: "power",
      minorloglabels: "complete",
      showticklabels: logs.length > 0,
    },
    yaxis2: { ...GRID, title: { text: "local slope", standoff: 10 }, range: padded(slopes, 0.5 * slopeUnit), domain: [0, 0.28] },
    annotations: gapNotes(curve, position),
    hovermode: "closest",
  });
}

function element(tag, text) {
  return Object.assign(document.createElement(tag), { textContent: text });
}

function fillList(id, rows) {
  byId(id).replaceChildren(...[...rows].flatMap(([name, text]) => [element("dt", name), element("dd", text)]));
}

function drawCurve() {
  const curve = curveAt(view.at);
  const { longName, dims } = view.variable;
  byId("curve-title").textContent = `${longName}: ${nameOf(curve, dims)}`;
  byId("verdict").textContent = VERDICTS[curve.verdict].text;
  byId("verdict").style.background = VERDICTS[curve.verdict].colour;
  byId("reason").textContent = curve.reason;
  const rows = numbersOf(curve, 6);
  if (curve.exponent !== null) {
    const seeds = curve.seeds.filter((_, i) => curve.inFit[i]);
    const counts = [...new Set([Math.min(...seeds), Math.max(...seeds)])].join(" to ");
    rows.set("fitted on", `n = ${curve.n_min} to ${curve.n_max}, with ${counts} seed${counts === "1" ? "" : "s"} at each`);
  }
  if (curve.note) rows.set("note", curve.note);
  fillList("numbers", rows);
  return drawLines(curve);
}
