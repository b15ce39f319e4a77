// The menus, and the start of the page.

// `options` are pairs of a value and its text. `choose` gets the chosen value.
function menu(id, label, options, chosen, choose) {
  const select = Object.assign(document.createElement("select"), { id });
  select.append(...options.map(([value, text]) => new Option(text, value, false, value === chosen)));
  select.addEventListener("change", () => {
    choose(options[select.selectedIndex][0]);
    show();
  });
  const labelled = element("label", `${label} `);
  labelled.append(select);
  return labelled;
}

const varied = () => view.variable.dims.filter((dim) => lengthOf(dim) > 1);

// Another variable may lack an axis or a quantity that was shown.
function settle() {
  const spare = varied().filter((dim) => dim !== view.x && dim !== view.y);
  if (view.y && !varied().includes(view.y)) view.y = spare.pop() ?? "";
  if (!varied().includes(view.x)) view.x = spare.pop() ?? "";
  if (!view.x) [view.x, view.y] = [view.y, ""];
  const hasValues = (_, size) => view.variable.points.centre.some((logs) => logs[size] !== null);
  view.size ??= Math.max(result.n.findLastIndex(hasValues), 0);
  if (!usefulQuantities().includes(view.quantity)) view.quantity = usefulQuantities()[0];
}

// Choosing the axis that the other side has swaps the two.
function chooseAxis(side, other, dim) {
  if (view[other] === dim) view[other] = view[side];
  view[side] = dim;
  if (!view.x) view.x = varied().find((spare) => spare !== dim);
}

function chooseVariable(name) {
  view.variable = result.variables.find((variable) => variable.name === name);
  view.size = null;
}

function viewMenus() {
  const variables = result.variables.map((variable) => [variable.name, variable.word]);
  const quantities = usefulQuantities().map((name) => [name, QUANTITIES[name].text]);
  const sizes = result.n.map((n, index) => [index, n]);
  const dims = varied().map((dim) => [dim, axes.get(dim).symbol]);
  return [
    menu("variable", "variable", variables, view.variable.name, chooseVariable),
    view.x && menu("quantity", "as", quantities, view.quantity, (name) => (view.quantity = name)),
    view.x && view.quantity === "value" && menu("size", "n", sizes, view.size, (i) => (view.size = i)),
    dims.length > 1 && menu("x", "across", dims, view.x, (dim) => chooseAxis("x", "y", dim)),
    dims.length > 1 && menu("y", "up", [...dims, ["", "none"]], view.y, (dim) => chooseAxis("y", "x", dim)),
  ].filter(Boolean);
}

function fillPlaces(id, dims) {
  const menus = dims.map((dim) => {
    const { symbol, labels } = axes.get(dim);
    return menu(`at-${dim}`, symbol, [...labels.entries()], view.at[dim], (place) => (view.at[dim] = place));
  });
  byId(id).replaceChildren(...menus);
  byId(`${id}-box`).hidden = !dims.length;
}

function clicked({ points: [point] }) {
  view.at[view.x] = point.x;
  if (view.y) view.at[view.y] = point.y;
  show();
}

async function show() {
  document.body.ariaBusy = "true";
  settle();
  const focused = document.activeElement.id;
  byId("view").replaceChildren(...viewMenus());
  fillPlaces("slice", varied().filter((dim) => dim !== view.x && dim !== view.y));
  fillPlaces("cell", [view.x, view.y].filter(Boolean));
  if (focused) byId(focused)?.focus();
  byId("overview").hidden = !view.x;
  const [, map] = await Promise.all([drawCurve(), view.x && drawMap()]);
  if (map) {
    map.removeListener("plotly_click", clicked);
    map.on("plotly_click", clicked);
  }
  document.body.ariaBusy = "false";
}

document.title = result.name;
for (const id of ["name", "description", "settings", "state"]) byId(id).textContent = result[id];
byId("warnings").append(...result.warnings.map((text) => element("li", text)));
const tolerance = `A verdict treats exponents within ${result.tolerance} as equal.`;
byId("about").append(...[tolerance, ...result.about].map((text) => element("p", text)));
fillList("verdicts", Object.values(VERDICTS).map(({ glyph, text, meaning }) => [`${text} ${glyph || "(no mark)"}`, meaning]));
byId("waiting").hidden = true;
byId("page").hidden = false;
await show();
