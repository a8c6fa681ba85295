// The rows that no example can tell apart.

const MAX_INSEPARABLE_NAMES = 6;
const PAIRS_PER_BATCH = 5000;

/** A list of rows whose remainder opens on a click. `createName(row)` returns a node. */
function createRowList(rows, createName) {
  const listNames = (part) => part.flatMap((row, index) => [index ? ", " : "", createName(row)]);
  const list = createElement("span", {}, ...listNames(rows.slice(0, MAX_INSEPARABLE_NAMES)));
  if (rows.length > MAX_INSEPARABLE_NAMES) {
    const click = () => list.replaceChildren(...listNames(rows));
    const text = `and ${formatNumber(rows.length - MAX_INSEPARABLE_NAMES)} more`;
    list.append(" ", createButton({ class: "link", click }, text));
  }
  return list;
}

/** Fill `details` with every pair, in batches. They are found from the table, so the list is complete. */
function initializePairList(details, hypotheses) {
  const list = createElement("ul");
  let nextRow = 0;
  const appendBatch = () => {
    const deadline = performance.now() + 1000;
    for (let count = 0; count < PAIRS_PER_BATCH && nextRow < hypotheses.names.length; nextRow++) {
      if (performance.now() > deadline) break;
      const others = hypotheses.findInseparableRows(nextRow).filter((row) => row > nextRow);
      const names = others.map((row) => hypotheses.getFullName(row)).join(", ");
      const name = createElement("b", {}, hypotheses.getFullName(nextRow));
      if (others.length) list.append(createElement("li", {}, name, ` and ${names}`));
      count += others.length;
    }
    button.hidden = nextRow === hypotheses.names.length;
  };
  const button = createButton({ click: appendBatch }, "Show more");
  details.append(list, button);
  details.addEventListener("toggle", appendBatch, { once: true });
}
