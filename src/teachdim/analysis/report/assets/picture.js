// A row of a grid class as a picture: a square for each column, filled where the row has the label yes.

function createSvgElement(tag, attributes, ...children) {
  return populateNode(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** The picture of a row, or an empty one for null. Each of the marks has its label in the row `labelled`. */
function createPicture(hypotheses, row, marks = [], labelled = row) {
  const { points } = hypotheses;
  const [width, height] = points.at(-1).map((last) => last + 1);
  const squares = ["", ""];
  points.forEach(([x, y], column) => {
    squares[row === null ? 0 : hypotheses.getCode(row, column)] += `M${x + 0.04} ${y + 0.04}h.92v.92h-.92z`;
  });
  const signs = marks.flatMap((column) => {
    const [x, y] = points[column].map((corner) => corner + 0.5);
    const verticalStroke = hypotheses.getCode(labelled, column) ? `M${x} ${y - 0.17}v.34` : "";
    return [
      createSvgElement("circle", { cx: x, cy: y, r: 0.35 }),
      createSvgElement("path", { class: "sign", d: `M${x - 0.17} ${y}h.34${verticalStroke}` }),
    ];
  });
  const size = { viewBox: `0 0 ${width} ${height}`, style: `--across: ${width}; --down: ${height}` };
  return createSvgElement(
    "svg",
    { class: "picture", "aria-hidden": true, ...size },
    ...YES_NO.map((label, code) => createSvgElement("path", { class: label, d: squares[code] })),
    ...signs,
  );
}
