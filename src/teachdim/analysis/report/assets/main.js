// The entry point.

/** Returns the theme as a view of `UrlState`. */
function createThemeToggle() {
  const { dataset } = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  const isDark = () => (dataset.theme ? dataset.theme === "dark" : system.matches);
  const setTheme = (theme) => {
    dataset.theme = ["light", "dark"].includes(theme) ? theme : "";
    getElement("theme").setAttribute("aria-pressed", isDark());
    urlState.saveState();
  };
  getElement("theme").addEventListener("click", () => setTheme(isDark() ? "light" : "dark"));
  return {
    getState: () => ({ theme: dataset.theme }),
    restoreState: (parameters) => setTheme(parameters.get("theme")),
  };
}

/** Returns the views that have a state. */
function initializePage(hypotheses) {
  const player = new Player(hypotheses);
  const playSet = (target) => player.playLesson({ target, learner: "const", protocol: "samples" });
  const table = new TableView(hypotheses, playSet);
  for (const name of document.querySelectorAll("[data-row]")) {
    const row = Number(name.dataset.row);
    if (name.dataset.marks) name.prepend(createPicture(hypotheses, row, JSON.parse(name.dataset.marks)));
    name.addEventListener("click", () => table.revealRow(row));
  }
  for (const name of document.querySelectorAll(".ranking [data-row]")) {
    const count = hypotheses.findInseparableRows(Number(name.dataset.row)).length;
    const text = `Leaves ${formatCount(count, "inseparable row")}.`;
    if (count) name.closest("li").append(createElement("small", { class: "muted" }, text));
  }
  for (const button of document.querySelectorAll("[data-lesson]"))
    button.addEventListener("click", () => player.playLesson(JSON.parse(button.dataset.lesson)));
  if (hypotheses.hasInseparableRows) initializePairList(getElement("pairs"), hypotheses);
  const fingerprints = getElement("fingerprints");
  if (fingerprints) {
    const columns = JSON.parse(fingerprints.dataset.columns).map((name) => hypotheses.columns.indexOf(name));
    const view = { label: "The fingerprints", columns, onEnter: (row) => table.revealRow(row) };
    const grid = new Grid(fingerprints, hypotheses, view);
    grid.showRows(hypotheses.allRows);
    initializePrinting([grid]);
  }
  initializePrinting([table.grid]);
  return [table, player];
}

const pageData = JSON.parse(getElement("data").textContent);
urlState.attachViews([createThemeToggle(), ...(pageData ? initializePage(new Hypotheses(pageData)) : [])]);
