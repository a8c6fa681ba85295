// A virtualized table, which renders only the visible rows and columns. Lengths are in rem.

const ROW_HEIGHT = 1.7;
const LETTER_WIDTH = 0.5;
const MAX_HEADINGS_MEASURED = 400;
const NAME_TAIL_LENGTH = 6;
const OVERSCAN_ROWS = 5;
const COLUMN_BLOCK_SIZE = 8;

const estimateMaxWidth = (texts) =>
  texts.reduce((maximum, text) => Math.max(maximum, text.length), 0) * LETTER_WIDTH;
const clamp = (value, minimum, maximum) => Math.max(minimum, Math.min(value, maximum));

/** The width of the widest heading, in the font that the browser has chosen. */
function measureHeadingWidth(headings) {
  const context = createElement("canvas").getContext("2d");
  context.font = `600 80px ${getComputedStyle(document.body).fontFamily}`; // 0.8rem, if 1rem is 100px
  const longest = headings.toSorted((a, b) => b.length - a.length).slice(0, MAX_HEADINGS_MEASURED);
  return Math.max(0, ...longest.map((text) => context.measureText(text).width)) / 100 + 0.1;
}

/** A name that is cut in the middle if it does not fit, since names often differ only at the end. */
function createNameElement(name) {
  const letters = [...name];
  const tail = letters.length > 2 * NAME_TAIL_LENGTH ? letters.splice(-NAME_TAIL_LENGTH) : [];
  const parts = [letters, tail].map((part) => createElement("span", {}, part.join("")));
  return createElement("span", { class: "split-name" }, ...parts);
}

class Grid {
  /**
   * `view` has a `label`, and may have: `extras`, further leading columns {key, title, content(row)}, each `extraWidth` wide;
   * `columns`, the only ones to show; `content(row, column)`; `getRowClass(row)`; `getCellClass(row, column)`; `getHeaderAttributes(key)`, where a key is
   * "name", an extra's or a column; `onSelect(row)`, `onClick(row)` and `onEnter(row)`.
   */
  constructor(parent, hypotheses, view) {
    Object.assign(this, { hypotheses, view, rows: [], columns: [], selected: null, rowElements: new Map() });
    this.id = parent.id;
    this.head = createElement("div", { class: "grid-head", role: "row", "aria-rowindex": 1 });
    this.marker = createElement("div", { class: "grid-marker", hidden: "" });
    this.body = createElement("div", { class: "grid-body", role: "rowgroup" }, this.marker);
    const listeners = { scroll: () => this.drawRows(), keydown: (event) => this.handleKeyDown(event) };
    const attributes = { class: "grid", role: "grid", tabindex: 0, "aria-label": view.label, ...listeners };
    this.frame = createElement("div", attributes, this.head, this.body);
    this.frame.classList.toggle("long-labels", hypotheses.values !== null);
    parent.append(this.frame);
    this.updateLayout();
    new ResizeObserver(() => requestAnimationFrame(() => this.handleResize())).observe(this.frame);
  }

  /** Show these rows and columns. If they are unchanged, restyle the elements, so that CSS transitions run. */
  showRows(rows, columns = this.view.columns ?? this.hypotheses.allColumns) {
    const areEqual = (first, second) =>
      first.length === second.length && first.every((item, index) => item === second[index]);
    if (!areEqual(rows, this.rows) || !areEqual(columns, this.columns)) this.clearRows();
    Object.assign(this, { rows, columns });
    this.body.style.height = `${rows.length * ROW_HEIGHT}rem`;
    this.frame.setAttribute("aria-rowcount", rows.length + 1);
    this.drawRows();
    this.drawHeader();
    this.rowElements.forEach((line, index) => this.updateRowStyle(line, rows[index]));
  }

  selectRow(row) {
    this.selected = row;
    this.scrollToRow(row);
    this.showRows(this.rows, this.columns);
    this.frame.setAttribute("aria-activedescendant", `${this.id}-${row}`);
    this.view.onSelect?.(row);
  }

  /** Move the marker to `row`, or hide it for null. */
  markRow(row) {
    this.marker.hidden = row === null;
    if (row !== null) this.marker.style.transform = `translateY(${this.rows.indexOf(row) * ROW_HEIGHT}rem)`;
  }

  scrollToRow(row) {
    const { frame, head, rem } = this;
    const top = this.rows.indexOf(row) * ROW_HEIGHT * rem;
    frame.scrollTop = clamp(
      frame.scrollTop,
      top + ROW_HEIGHT * rem + head.offsetHeight - frame.clientHeight,
      top,
    );
  }

  scrollToColumn(column) {
    const { frame, cell, lead, rem } = this;
    const left = this.columns.indexOf(column) * cell * rem;
    frame.scrollLeft = clamp(frame.scrollLeft, left + (lead + cell) * rem - frame.clientWidth, left);
  }

  handleKeyDown(event) {
    const page = Math.max(
      1,
      Math.floor((this.frame.clientHeight - this.head.offsetHeight) / this.rem / ROW_HEIGHT),
    );
    const rowCount = this.rows.length;
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: rowCount, Home: -rowCount }[
      event.key
    ];
    const index = this.rows.indexOf(this.selected);
    if (step && rowCount) this.selectRow(this.rows[clamp(index + step, 0, rowCount - 1)]);
    else if (event.key === "Enter" && index >= 0) this.view.onEnter?.(this.selected);
    else return;
    event.preventDefault();
  }

  handleResize() {
    this.updateLayout();
    this.clearRows();
    this.showRows(this.rows, this.columns);
  }

  updateLayout() {
    const { names, values, points, outcomes, merged, allColumns } = this.hypotheses;
    const columns = (this.view.columns ?? allColumns).map((column) => this.hypotheses.headings[column]);
    this.rem = parseFloat(getComputedStyle(document.documentElement).fontSize);
    const availableWidth = this.frame.clientWidth / this.rem;
    const nameWidth = estimateMaxWidth(
      outcomes || merged.size ? names.map((_, row) => this.hypotheses.getFullName(row)) : names,
    );
    const name = clamp(nameWidth + (points ? 5 : 1.5), 5, Math.min(26, availableWidth * 0.36));
    this.extras = (this.view.extras ?? []).slice(0, availableWidth < 36 ? 1 : undefined);
    this.lead = name + this.extras.length * (this.view.extraWidth ?? 0);
    const minCellWidth = clamp(estimateMaxWidth(values?.flat() ?? YES_NO) + 1.2, 2.7, 8);
    this.cell = clamp((availableWidth - this.lead - 0.1) / Math.max(1, columns.length), minCellWidth, 8);
    const title = measureHeadingWidth(columns);
    const slanted = title > this.cell;
    const overhang = slanted ? title * 0.5 : 0;
    if (slanted)
      this.cell = clamp((availableWidth - this.lead - overhang - 0.1) / columns.length, minCellWidth, 8);
    this.head.classList.toggle("slanted", slanted);
    const width = this.lead + this.cell * columns.length + overhang;
    const lengths = {
      row: ROW_HEIGHT,
      cell: this.cell,
      lead: this.lead,
      head: title * 0.85 + 1.6,
      name,
      width,
    };
    for (const [key, length] of Object.entries(lengths))
      this.frame.style.setProperty(`--${key}`, `${length}rem`);
  }

  clearRows() {
    this.rowElements.forEach((line) => line.remove());
    this.rowElements.clear();
  }

  drawRows() {
    const { frame, rem } = this;
    const {
      scrollLeft: left,
      scrollTop: top,
      clientWidth: viewportWidth,
      clientHeight: viewportHeight,
    } = frame;
    const first = Math.max(0, Math.floor(left / rem / this.cell / COLUMN_BLOCK_SIZE) * COLUMN_BLOCK_SIZE - 2);
    this.visibleColumns = this.columns.slice(
      first,
      first + Math.ceil(viewportWidth / rem / this.cell) + COLUMN_BLOCK_SIZE + 2,
    );
    if (first !== this.firstColumn) {
      this.firstColumn = first;
      frame.style.setProperty("--skipped", `${first * this.cell}rem`);
      this.clearRows();
      this.drawHeader();
    }
    const start = Math.max(0, Math.floor(top / rem / ROW_HEIGHT) - OVERSCAN_ROWS);
    const end = Math.min(
      this.rows.length,
      Math.ceil((top + viewportHeight) / rem / ROW_HEIGHT) + OVERSCAN_ROWS,
    );
    for (const [index, line] of this.rowElements) {
      if (start <= index && index < end) continue;
      line.remove();
      this.rowElements.delete(index);
    }
    for (const index of range(start, end).filter((index) => !this.rowElements.has(index))) {
      const line = this.createRowElement(index);
      this.body.insertBefore(line, this.findNextRowElement(index));
      this.rowElements.set(index, line);
    }
  }

  /** Row elements are kept in reading order in the DOM. */
  findNextRowElement(index) {
    return (
      this.rowElements.get(Math.min(...[...this.rowElements.keys()].filter((other) => other > index))) ?? null
    );
  }

  drawHeader() {
    const createHeading = (key, title, kind, text = title) =>
      createElement(
        "div",
        { class: kind, role: "columnheader", title, ...this.view.getHeaderAttributes?.(key) },
        createElement("span", {}, text),
      );
    const extras = this.extras.map(({ key, title }) => createHeading(key, title, "grid-extra"));
    this.head.replaceChildren(
      createElement("div", { class: "grid-lead" }, createHeading("name", "row", "grid-name"), ...extras),
      createElement(
        "div",
        { class: "grid-cells" },
        ...this.visibleColumns.map((column) =>
          createHeading(column, this.hypotheses.columns[column], undefined, this.hypotheses.headings[column]),
        ),
      ),
    );
  }

  createRowElement(index) {
    const { hypotheses, view } = this;
    const row = this.rows[index];
    const title = hypotheses.getFullName(row);
    const thumbnail = hypotheses.points ? [createPicture(hypotheses, row)] : [];
    const name = createElement(
      "div",
      { class: "grid-name", role: "rowheader", title },
      ...thumbnail,
      createNameElement(title),
    );
    const createCell = (content, kind) => createElement("div", { class: kind, role: "gridcell" }, content);
    const content = view.content ?? ((row, column) => hypotheses.getLabel(row, column));
    const line = createElement(
      "div",
      {
        id: `${this.id}-${row}`,
        role: "row",
        "aria-rowindex": index + 2,
        style: `top: ${index * ROW_HEIGHT}rem`,
      },
      createElement(
        "div",
        { class: "grid-lead" },
        name,
        ...this.extras.map((extra) => createCell(extra.content(row), "grid-extra")),
      ),
      createElement(
        "div",
        { class: "grid-cells" },
        ...this.visibleColumns.map((column) => createCell(content(row, column))),
      ),
    );
    line.addEventListener("click", () => {
      this.selectRow(row);
      view.onClick?.(row);
    });
    this.updateRowStyle(line, row);
    return line;
  }

  updateRowStyle(line, row) {
    const { hypotheses, view } = this;
    line.className = `grid-row ${view.getRowClass?.(row) ?? ""}`;
    line.setAttribute("aria-selected", row === this.selected);
    line.lastChild.childNodes.forEach((cell, index) => {
      const column = this.visibleColumns[index];
      cell.className = `${hypotheses.getLabel(row, column) === "yes" ? "yes" : ""} ${view.getCellClass?.(row, column) ?? ""}`;
    });
  }
}
