// The lesson player's menus, which choose the lesson of one or two `LessonView`s.

const PROTOCOLS = { samples: "samples: the teacher leads", queries: "queries: the learner guesses" };
const TEACHERS = ["best", "worst", "random"];
const MAX_EAGER_TARGETS = 1000;
const MENU_IDS = ["target", "learner", "protocol", "teacher", "compare"];

class Player {
  constructor(hypotheses) {
    this.hypotheses = hypotheses;
    this.lessons = {
      ...hypotheses.lessons,
      const: { ...hypotheses.lessons.const, "samples/best": this.createSetLessons() },
    };
    this.views = ["", "-second"].map((suffix) => new LessonView(hypotheses, suffix));
    this.menus = Object.fromEntries(MENU_IDS.map((id) => [id, getElement(id)]));
    const createOptions = (names) => names.map((name) => [name, name]);
    const isCompared = hypotheses.lessons.const !== undefined;
    const teachers = createOptions(isCompared ? TEACHERS : ["best"]);
    setOptions(this.menus.learner, createOptions(Object.keys(this.lessons)), "manhattan", "hamming");
    setOptions(this.menus.protocol, Object.entries(PROTOCOLS).slice(0, isCompared ? 2 : 1));
    setOptions(this.menus.teacher, teachers);
    setOptions(this.menus.compare, [["", "none"], ...teachers]);
    for (const id of ["teacher", "compare"]) this.menus[id].parentElement.hidden = !isCompared;
    this.fillTargetMenu();
    this.defaults = this.getSelections();
    for (const id of MENU_IDS) this.menus[id].addEventListener("change", () => this.openLessons(id));
  }

  /** The value of an option starts with its row. A merged row has an option of its own. */
  fillTargetMenu() {
    const { hypotheses, menus } = this;
    const createOptions = (row) => [
      new Option(hypotheses.addOutcome(hypotheses.names[row], row), row),
      ...(hypotheses.merged.get(row) ?? []).map(
        (name, index) =>
          new Option(hypotheses.addOutcome(`${name} = ${hypotheses.names[row]}`, row), `${row}-${index}`),
      ),
    ];
    const lessons = this.lessons[menus.learner.value]["samples/best"] ?? this.lessons.const["samples/best"];
    const taughtRows = new Set(lessons.map(({ target }) => target));
    const groups = Map.groupBy(hypotheses.allRows, (row) => taughtRows.has(row));
    const fillMenu = (isListed) => {
      menus.target.replaceChildren();
      for (const isTaught of [true, false]) {
        const label = isTaught ? "Every learner" : "Teaching set only";
        const parent =
          groups.size > 1 ? menus.target.appendChild(createElement("optgroup", { label })) : menus.target;
        for (const row of groups.get(isTaught)?.filter(isListed) ?? []) parent.append(...createOptions(row));
      }
    };
    // Thousands of options take long to lay out, so until it is used a long menu has only its selection.
    let isComplete = hypotheses.names.length <= MAX_EAGER_TARGETS;
    if (isComplete) fillMenu(() => true);
    this.setTarget = (value) => {
      if (!isComplete) fillMenu((row) => row === parseInt(value));
      menus.target.value = value;
    };
    const completeMenu = () => {
      if (isComplete) return;
      const { value } = menus.target;
      isComplete = true;
      fillMenu(() => true);
      menus.target.value = value;
    };
    for (const type of ["pointerdown", "focus"]) menus.target.addEventListener(type, completeMenu);
    this.setTarget(this.selectDefaultTarget(lessons));
  }

  setMenu(id, value) {
    if (id === "target") this.setTarget(value);
    else this.menus[id].value = value;
  }

  getSelections() {
    return Object.fromEntries(MENU_IDS.map((id) => [id, this.menus[id].value]));
  }

  getState() {
    const selections = this.getSelections();
    const [row, mergedIndex] = selections.target.split("-").map(Number);
    const target = this.hypotheses.merged.get(row)?.[mergedIndex] ?? this.hypotheses.names[row];
    const steps = this.views[0].formatSteps();
    return { ...selections, target, steps, steps2: selections.compare && this.views[1].formatSteps() };
  }

  restoreState(parameters) {
    const selections = { ...this.defaults, ...Object.fromEntries(parameters) };
    const row = this.hypotheses.findRow(parameters.get("target"));
    const mergedIndex = this.hypotheses.merged.get(row)?.indexOf(selections.target) ?? -1;
    selections.target = mergedIndex < 0 ? row : `${row}-${mergedIndex}`;
    for (const id of MENU_IDS) {
      this.setMenu(id, selections[id]);
      if (this.menus[id].selectedIndex < 0) this.setMenu(id, this.defaults[id]);
    }
    this.openLessons();
    this.views[0].restoreSteps(parameters.get("steps"));
    if (this.menus.compare.value) this.views[1].restoreSteps(parameters.get("steps2"));
  }

  /** Set the given menus, and bring the player into view. */
  playLesson(selections) {
    for (const [id, value] of Object.entries(selections)) this.setMenu(id, value);
    this.openLessons("protocol");
    getElement("player").scrollIntoView();
    getElement("next").focus({ preventScroll: true });
  }

  /** The lessons of the learner const under samples are the teaching sets. */
  createSetLessons() {
    const { sets, start } = this.hypotheses;
    return sets.map(({ figure, status, columns, optimality }, target) => {
      if (columns?.length)
        return { target, figure, status, optimality, states: [{ picks: [start], finish: columns }] };
      const missing =
        status === "impossible"
          ? "Yes-labelled examples cannot single it out."
          : "The time ran out before a set was found.";
      return { target, figure, status, reason: columns ? "No example is needed, or can help." : missing };
    });
  }

  /** Only the best teacher exists under samples, so the menu `changedId` overrides the others. */
  openLessons(changedId) {
    const { menus } = this;
    if (changedId === "protocol" && menus.protocol.value === "samples") {
      menus.teacher.value = "best";
      menus.compare.value = "";
    } else if (menus.teacher.value !== "best" || menus.compare.value) menus.protocol.value = "queries";
    const { learner, protocol, teacher, compare } = this.getSelections();
    const target = parseInt(menus.target.value);
    getElement("stages").classList.toggle("paired", Boolean(compare));
    getElement("stage-second").hidden = !compare;
    [teacher, compare].forEach((name, index) => {
      if (!name) return;
      const lessons = this.lessons[learner][`${protocol}/${name}`];
      const reason = lessons
        ? "This lesson was not computed. Choose the learner const and samples for the row’s teaching set, " +
          "or name the row: teachdim report SOURCE TARGET."
        : "The time ran out before this lesson was started.";
      const lesson = lessons?.find((each) => each.target === target) ?? { target, reason };
      this.views[index].openLesson(lesson, { learner, teacher: name, queries: protocol === "queries" });
    });
  }

  /** The target of the longest lesson, and among equals the one with the largest teaching set. */
  selectDefaultTarget(lessons) {
    const getLength = ({ states, figure }) => (states ? parseInt(figure) : -1);
    const getSetSize = ({ target }) => this.hypotheses.sets[target].columns?.length ?? 0;
    return [...lessons].sort((a, b) => getLength(b) - getLength(a) || getSetSize(b) - getSetSize(a))[0]
      .target;
  }
}
