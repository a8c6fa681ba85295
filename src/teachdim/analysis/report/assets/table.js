// The table: searching, sorting, and the teaching set of the selected row.

const MAX_COLUMNS_IN_SORT_OPTIONS = 400;
const MAX_EXAMPLES_LISTED = 30;

/** A number at the start of a label, as in -1.5, 2e3, <=5, 3-4 or 7 mm. */
const LEADING_NUMBER = /^[<>≤≥=([\s]*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)/i;

/** Orders rows by their texts: numbers by value, then other texts, then unknown cells. */
function createTextComparator(texts) {
  const { compare } = new Intl.Collator(undefined, { numeric: true });
  const getNumber = (text) =>
    text === "?" ? Infinity : Number(LEADING_NUMBER.exec(text.replace("−", "-"))?.[1] ?? Number.MAX_VALUE);
  const distinct = [...new Set(texts)].map((text) => [text, getNumber(text)]);
  distinct.sort((a, b) => a[1] - b[1] || compare(a[0], b[0]));
  const ranks = new Map(distinct.map(([text], rank) => [text, rank]));
  return (a, b) => ranks.get(texts[a]) - ranks.get(texts[b]);
}

class TableView {
  constructor(hypotheses, onPlay) {
    Object.assign(this, { hypotheses, onPlay, key: "", reversed: false, parser: new SearchParser(hypotheses) });
    const { sets, layers, columns } = hypotheses;
    const extras = [{ key: "size", title: "needs", content: (row) => createValueElement(sets[row]) }];
    if (hypotheses.hasInseparableRows) {
      const content = (row) => hypotheses.findInseparableRows(row).length || "";
      extras.push({ key: "inseparable", title: "inseparable", content });
    }
    if (layers) extras.push({ key: "layer", title: "layer", content: (row) => layers[row] });
    this.grid = new Grid(getElement("rows"), hypotheses, {
      label: "The table. The arrow keys select a row, and Enter plays its lesson.",
      extras,
      extraWidth: Math.max(hypotheses.hasInseparableRows ? 5.5 : 3.5, estimateMaxWidth(sets.map(({ figure }) => figure)) + 1.5),
      content: (row, column) => this.createCellContent(row, column),
      getHeaderAttributes: (key) => this.getHeaderAttributes(String(key)),
      onSelect: (row) => this.describeRow(row),
      onEnter: onPlay,
    });
    const keys = [
      ["", "table order"],
      ["name", "name"],
      ["size", "examples needed"],
      ...(hypotheses.outcomes ? [["outcome", "outcome"]] : []),
      ...(hypotheses.hasInseparableRows ? [["inseparable", "inseparable rows"]] : []),
      ...(layers ? [["layer", "layer"]] : []),
    ];
    this.sortKeys = new Set([...keys.map(([key]) => key), ...hypotheses.allColumns.map(String)]);
    setOptions(getElement("sort"), [...keys, ...columns.slice(0, MAX_COLUMNS_IN_SORT_OPTIONS).entries()]);
    getElement("sort").addEventListener("change", (event) => this.sortRows(event.target.value, false));
    getElement("reverse").addEventListener("click", () => this.sortRows(this.key, !this.reversed));
    getElement("search").addEventListener("input", () => this.updateRows());
  }

  getState() {
    const row = this.hypotheses.names[this.grid.selected];
    return { search: getElement("search").value, sort: this.key, reverse: this.reversed && "1", row };
  }

  restoreState(parameters) {
    getElement("search").value = parameters.get("search") ?? "";
    const key = parameters.get("sort");
    this.grid.selected = null;
    this.sortRows(this.sortKeys.has(key) ? key : "", parameters.has("reverse"));
    const row = this.hypotheses.findRow(parameters.get("row"));
    if (this.grid.rows.includes(row)) this.grid.selectRow(row);
  }

  /** Bring a row into view, even if the search hides it. */
  revealRow(row) {
    if (!this.grid.rows.includes(row)) {
      getElement("search").value = "";
      this.updateRows();
    }
    this.grid.selectRow(row);
    getElement("rows").parentElement.scrollIntoView();
    this.grid.frame.focus({ preventScroll: true });
  }

  createCellContent(row, column) {
    const { columns, status } = this.hypotheses.sets[row];
    const label = this.hypotheses.getLabel(row, column);
    return columns?.includes(column) ? createElement("mark", { class: status }, label) : label;
  }

  getHeaderAttributes(key) {
    const direction = this.reversed ? "descending" : "ascending";
    return {
      "data-sort": key,
      "aria-sort": key === this.key ? direction : undefined,
      click: () => this.sortRows(key, key === this.key && !this.reversed),
    };
  }

  sortRows(key, reversed) {
    Object.assign(this, { key, reversed });
    const menu = getElement("sort");
    menu.value = key;
    if (menu.selectedIndex < 0) menu.add(new Option(this.hypotheses.columns[key], key, false, true));
    getElement("reverse").setAttribute("aria-pressed", reversed);
    this.updateRows();
  }

  updateRows() {
    const { allRows } = this.hypotheses;
    const compare = this.createComparator();
    const terms = this.parser.parseSearch(getElement("search").value);
    const exactRow = terms.find((term) => term.exactRow !== undefined)?.exactRow;
    const rows = allRows
      .filter((row) => terms.every((term) => term.test(row)))
      .sort((a, b) => (b === exactRow) - (a === exactRow) || (this.reversed ? compare(b, a) : compare(a, b)));
    this.drawHints(terms);
    const total = formatCount(allRows.length, "row");
    getElement("matches").textContent =
      rows.length < allRows.length ? `${formatNumber(rows.length)} of ${total}` : "";
    this.grid.frame.scrollTop = 0;
    this.grid.showRows(rows);
    if (!rows.length) {
      this.grid.selected = null;
      this.grid.frame.removeAttribute("aria-activedescendant");
      getElement("selected").replaceChildren("No row matches the search.");
    } else if (rows[0] === exactRow || !rows.includes(this.grid.selected)) this.grid.selectRow(rows[0]);
    urlState.saveState();
  }

  /** Explain the first term that has a hint, or else offer to complete the last. */
  drawHints(terms) {
    const term = terms.find(({ hint }) => hint) ?? terms.at(-1);
    const createCompletion = (text) => {
      const click = () => {
        getElement("search").value = terms.map((each) => (each === term ? text : each.text)).join(", ");
        getElement("search").focus();
        this.updateRows();
      };
      return createButton({ click }, text);
    };
    const hint = term?.hint ? [createElement("span", {}, term.hint)] : [];
    getElement("hints").replaceChildren(...hint, ...(term?.completions ?? []).map(createCompletion));
  }

  createComparator() {
    const { hypotheses, key } = this;
    const byNumber = (getNumber) => (a, b) => getNumber(a) - getNumber(b);
    switch (key) {
      case "":
        return byNumber((row) => row);
      case "name":
        return createTextComparator(hypotheses.names);
      case "outcome":
        return createTextComparator(hypotheses.outcomes);
      case "size":
        return byNumber((row) => hypotheses.sets[row].columns?.length ?? Number.MAX_VALUE);
      case "inseparable":
        return byNumber((row) => hypotheses.findInseparableRows(row).length);
      case "layer":
        return byNumber((row) => hypotheses.layers[row]);
      default:
        return createTextComparator(hypotheses.allRows.map((row) => hypotheses.getLabel(row, Number(key))));
    }
  }

  describeInseparableRows(target) {
    const rows = this.hypotheses.findInseparableRows(target);
    if (!rows.length) return [];
    const createName = (row) =>
      createButton({ class: "link", click: () => this.revealRow(row) }, this.hypotheses.getFullName(row));
    const text = `No example separates it from ${formatCount(rows.length, "row")}: `;
    return [createElement("p", { class: "note inseparable" }, text, createRowList(rows, createName))];
  }

  describeRow(row) {
    const { hypotheses } = this;
    const set = hypotheses.sets[row];
    const columns = set.columns ?? [];
    const examples = columns
      .slice(0, MAX_EXAMPLES_LISTED)
      .map((column) =>
        createButton(
          { class: "example", title: "Scroll to this column", click: () => this.grid.scrollToColumn(column) },
          ...hypotheses.formatExample(row, column),
        ),
      );
    if (columns.length > examples.length) examples.push(`and ${columns.length - examples.length} more`);
    const needs =
      set.status === "impossible"
        ? [" cannot be taught with yes-labelled examples."]
        : [" needs ", createValueElement(set), set.figure === "1" ? " example" : " examples"];
    getElement("selected").replaceChildren(
      ...(hypotheses.points ? [createPicture(hypotheses, row, columns)] : []),
      createElement(
        "span",
        {},
        createElement("b", { class: "target-name" }, hypotheses.getFullName(row)),
        ...needs,
        " ",
        createOptimalityElement(set.optimality),
      ),
      createElement("span", { class: "examples" }, ...examples),
      ...(columns.length
        ? [createButton({ class: "primary", click: () => this.onPlay(row) }, "Play this lesson")]
        : []),
      ...this.describeInseparableRows(row),
    );
    urlState.saveState();
  }
}
