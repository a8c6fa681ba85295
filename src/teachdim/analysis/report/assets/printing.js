// The table for printing. The scrolling table has only its visible cells in the document.

const PRINTED_COLUMNS_PER_BLOCK = 16;
const MAX_PRINTED_CELLS = 70_000;

/** The rows that the search keeps, in their sorted order, in blocks of columns that fit a sheet. */
function createPrintedTables({ hypotheses, rows: allRows, columns: allColumns, view }) {
  const { headings } = hypotheses;
  const { extras = [], content = (row, column) => hypotheses.getLabel(row, column) } = view;
  const rows = allRows.slice(0, Math.max(1, MAX_PRINTED_CELLS / Math.max(1, allColumns.length)));
  const createHeading = (text) => createElement("th", { scope: "col" }, createElement("span", {}, text));
  const createCell = (child) => createElement("td", {}, child);
  const blockCount = Math.max(1, Math.ceil(allColumns.length / PRINTED_COLUMNS_PER_BLOCK));
  const blocks = range(0, blockCount).map((block) => {
    const first = block * PRINTED_COLUMNS_PER_BLOCK;
    const columns = allColumns.slice(first, first + PRINTED_COLUMNS_PER_BLOCK);
    const titles = ["row", ...extras.map(({ title }) => title), ...columns.map((column) => headings[column])];
    const createLine = (row) =>
      createElement(
        "tr",
        {},
        createElement("th", { scope: "row" }, hypotheses.getFullName(row)),
        ...extras.map((extra) => createCell(extra.content(row))),
        ...columns.map((column) => createCell(content(row, column))),
      );
    const head = createElement("thead", {}, createElement("tr", {}, ...titles.map(createHeading)));
    return createElement("table", { class: "excerpt" }, head, createElement("tbody", {}, ...rows.map(createLine)));
  });
  const note = `Printed: the first ${formatNumber(rows.length)} of ${formatCount(allRows.length, "row")}.`;
  return rows.length < allRows.length ? [createElement("p", { class: "note" }, note), ...blocks] : blocks;
}

/** Replace each of the scrolling tables `grids` by a whole one while the page is printed. */
function initializePrinting(grids) {
  for (const grid of grids) {
    const container = createElement("div", { class: "printed" });
    grid.frame.after(container);
    addEventListener("beforeprint", () => container.replaceChildren(...createPrintedTables(grid)));
    addEventListener("afterprint", () => container.replaceChildren());
  }
}
