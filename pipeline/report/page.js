"use strict";
// Sorts the tables, fits them to the page, and draws the plots. It reads nothing but the page.

const ONLY_ERRORS = 1;  // Vega warns of each layer that is empty

function sortBy(table, heading) {
  const column = heading.cellIndex, body = table.tBodies[0];
  const direction = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = direction > 0 ? "ascending" : "descending";
  const value = row => row.cells[column]?.dataset.value;
  const text = row => row.cells[column]?.textContent ?? "";
  const compare = (a, b) => {
    const lacks = (value(a) === undefined) - (value(b) === undefined);  // such rows stay last
    if (lacks) return lacks;
    if (value(a) !== undefined) return direction * (value(a) - value(b));
    return direction * text(a).localeCompare(text(b), "en", { numeric: true });
  };
  body.append(...[...body.rows].sort(compare));
}

function fit(table) {
  for (const layout of ["", "tight"]) {
    table.className = layout;
    if (table.offsetWidth <= table.parentNode.clientWidth) return;
  }
  const headings = [...table.tHead.rows[0].cells].map(cell => cell.textContent);
  for (const cell of table.querySelectorAll("td")) cell.dataset.label = headings[cell.cellIndex];
  table.className = "cards";
}

async function draw(figure) {
  const views = [], buttons = [...figure.querySelectorAll(".legend button")];
  for (const spec of JSON.parse(figure.querySelector("script").textContent)) {
    const place = figure.querySelector(".panels").appendChild(document.createElement("div"));
    // With `ast`, expressions are interpreted, so the page's policy need not allow eval.
    const options = { ast: true, actions: false, renderer: "svg", logLevel: ONLY_ERRORS };
    views.push((await vegaEmbed(place, spec, options)).view);
  }
  for (const button of buttons) {
    button.onclick = () => {
      button.ariaPressed = button.ariaPressed !== "true";
      const off = buttons.filter(each => each.ariaPressed !== "true");
      const hidden = off.map(each => each.lastChild.textContent);
      for (const view of views) view.signal("hidden", hidden).runAsync();
    };
  }
}

const tables = [...document.querySelectorAll("table")];
for (const table of tables) {
  for (const heading of table.tHead.rows[0].cells) {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    heading.append(button);
    heading.onclick = () => sortBy(table, heading);
  }
}
const fitOpen = () => tables.filter(table => !table.closest("details:not([open])")).forEach(fit);
fitOpen();
addEventListener("resize", fitOpen);
addEventListener("toggle", fitOpen, true);

(async () => {
  for (const figure of document.querySelectorAll("figure")) {
    await new Promise(resume => setTimeout(resume));  // so that the page shows, and scrolls
    await draw(figure).catch(console.error);
  }
  document.body.dataset.drawn = "";
})();
