// The class and its teaching sets, as report/embedding.py embeds them. Rows and columns are indices.

const UNKNOWN = -1;
const YES_NO = ["no", "yes"];

class Hypotheses {
  constructor(data) {
    Object.assign(this, data);
    this.merged = new Map(data.merged);
    this.sets = data.sets.map(([figure, status, columns, optimalityIndex]) => ({
      figure,
      status,
      columns,
      optimality: data.optimalityTexts?.[optimalityIndex],
    }));
    this.getCode = data.cells.starts
      ? createSparseDecoder(data.cells)
      : createPackedDecoder(data.cells, data.columns.length);
    this.setsByColumn = new Map(data.valueSets.flatMap((group) => group.columns.map((column) => [column, group])));
    this.allRows = range(0, data.names.length);
    this.allColumns = range(0, data.columns.length);
    this.rowsByName = new Map(data.names.map((name, row) => [name, row]));
    for (const [row, names] of this.merged) for (const name of names) this.rowsByName.set(name, row);
    this.inseparableRows = new Map();
  }

  /** The row with exactly this name, which may be that of a merged row. */
  findRow(name) {
    return this.rowsByName.get(name);
  }

  /** The rows that the target's teaching set would have to rule out, and that no example does. */
  findInseparableRows(target) {
    if (!this.hasInseparableRows) return [];
    if (!this.inseparableRows.has(target)) {
      const { outcomes } = this;
      // The teaching set comes first, since it rules out nearly every row.
      const columns = [...(this.sets[target].columns ?? []), ...this.allColumns].filter(
        (column) => this.getCode(target, column) !== UNKNOWN,
      );
      const isInseparable = (row) =>
        (outcomes ? outcomes[row] !== outcomes[target] : row !== target) &&
        !columns.some((column) => this.contradicts(row, target, column));
      this.inseparableRows.set(target, this.allRows.filter(isInseparable));
    }
    return this.inseparableRows.get(target);
  }

  getLabel(row, column) {
    return (this.values?.[column] ?? YES_NO)[this.getCode(row, column)] ?? "?";
  }

  /** Whether the target's example on this column rules the row out. */
  contradicts(row, target, column) {
    const code = this.getCode(row, column);
    return code !== UNKNOWN && !overlaps(this.setsByColumn.get(column), code, this.getCode(target, column));
  }

  /** The row's name, with those of the rows equal to it and its outcome. */
  getFullName(row) {
    return this.addOutcome([this.names[row], ...(this.merged.get(row) ?? [])].join(" = "), row);
  }

  addOutcome(text, row) {
    return this.outcomes ? `${text} (${this.outcomes[row]})` : text;
  }

  /** An example in words, as children for an element. */
  formatExample(row, column) {
    return [`${this.columns[column]} = `, createElement("b", {}, this.getLabel(row, column))];
  }
}

/** Whether two codes of a column intersect. Without `sets`, each code is a single value. */
function overlaps(sets, first, second) {
  if (!sets || second === UNKNOWN) return first === second;
  const { states, intervals } = sets;
  if (states) return states[first].some((state) => states[second].includes(state));
  return intervals[first][0] <= intervals[second][1] && intervals[second][0] <= intervals[first][1];
}

function createPackedDecoder({ bits, width }, columns) {
  const bytes = atob(bits);
  return (row, column) => {
    const first = (row * columns + column) * width;
    let storedCode = 0;
    for (let bit = first + width - 1; bit >= first; bit--) {
      storedCode = (storedCode << 1) | ((bytes.charCodeAt(bit >> 3) >> (bit & 7)) & 1);
    }
    return storedCode - 1;
  };
}

function createSparseDecoder({ starts, yes }) {
  const bytes = atob(yes);
  return (row, column) => {
    for (let index = starts[row]; index < starts[row + 1]; index++) {
      if (bytes.charCodeAt(2 * index) + 256 * bytes.charCodeAt(2 * index + 1) === column) return 1;
    }
    return 0;
  };
}
