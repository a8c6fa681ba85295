// One lesson: its buttons, its narration, and the view of the version space.

const MAX_CHOICES = 20;
const MAX_TILES = 250;
/** Above these sizes, the version space and the shown columns are moved to the front, to stay visible. */
const MAX_ROWS_WITHOUT_REORDERING = 40;
const MAX_COLUMNS_WITHOUT_REORDERING = 16;

class LessonView {
  /** The ids of its elements end in `idSuffix`. */
  constructor(hypotheses, idSuffix) {
    Object.assign(this, { hypotheses, idSuffix });
    const addListener = (id, type, listener) => this.getPart(id).addEventListener(type, listener);
    addListener("back", "click", () => this.updateReplay((replay) => replay.undoStep()));
    addListener("next", "click", () => this.updateReplay((replay) => replay.advanceStep()));
    addListener("restart", "click", () => this.startPlay(this.playIndex + 1));
    addListener("stage", "keydown", (event) => this.handleKeyDown(event));
  }

  getPart(id) {
    return getElement(id + this.idSuffix);
  }

  openLesson(lesson, { learner, teacher, queries }) {
    const { hypotheses } = this;
    Object.assign(this, { lesson, teacher, replayOptions: { queries, isIndifferent: learner === "const" } });
    this.plays = lesson.plays?.map((play) => convertPlayToStates(play, lesson.target)) ?? [lesson.states];
    this.drawBoard ??=
      hypotheses.points && hypotheses.names.length <= MAX_TILES
        ? this.createTileBoard()
        : this.createGridBoard();
    this.getPart("heading").textContent = `The ${teacher} teacher`;
    this.getPart("restart").textContent = this.plays.length > 1 ? "Another play" : "Restart";
    this.getPart("premise").replaceChildren(
      `This learner ${hypotheses.learnerDescriptions[learner]}. `,
      ...this.describeCost(),
    );
    this.startPlay(0);
  }

  startPlay(index) {
    this.playIndex = index % this.plays.length;
    const states = this.plays[this.playIndex];
    const { target } = this.lesson;
    this.replay = states ? new Replay(this.hypotheses, { target, states }, this.replayOptions) : null;
    this.drawPlayer();
  }

  /** The index of the play, then `x` for each example and the row for each choice at a tie. */
  formatSteps() {
    const steps = this.replay?.history.slice(1).map(({ chosen, current }) => (chosen ? current : "x")) ?? [];
    return steps.length || this.playIndex ? [this.playIndex, ...steps].join(".") : "";
  }

  restoreSteps(text) {
    if (!/^\d{1,9}(\.(x|\d+))*$/.test(text)) return;
    const [playIndex, ...steps] = text.split(".");
    this.startPlay(Number(playIndex));
    this.updateReplay((replay) => {
      for (const step of steps) step === "x" ? replay.advanceStep() : replay.chooseRow(Number(step));
    });
  }

  describeCost() {
    const { lesson, hypotheses, teacher } = this;
    if (!this.plays[0]) return [];
    const noun = this.replayOptions.queries ? ["wrong guess", "wrong guesses"] : ["example", "examples"];
    const set = hypotheses.sets[lesson.target];
    const compared =
      teacher === "best" && set.columns && set.figure !== lesson.figure
        ? [", where a teaching set takes ", createValueElement(set)]
        : [];
    const isExact = lesson.status === "exact";
    const remark = {
      best: isExact ? "" : "This is the best strategy that was found in time.",
      worst: isExact ? "This is one longest play." : "This is the longest play that was found in time.",
      random: "This is one sampled play, with each tie going to a random wrong row.",
    }[teacher];
    return [
      teacher === "random" ? "On average it needs " : "At worst it needs ",
      createValueElement(lesson),
      ` ${noun[lesson.figure === "1" ? 0 : 1]}`,
      ...compared,
      `. ${remark} `,
      createOptimalityElement(lesson.optimality),
    ];
  }

  updateReplay(change) {
    if (!this.replay) return;
    const wasChoosing = this.getPart("choices").contains(document.activeElement);
    change(this.replay);
    this.drawPlayer();
    if (wasChoosing) this.getPart("next").focus({ preventScroll: true });
  }

  chooseRow(row) {
    this.updateReplay((replay) => replay.chooseRow(row));
  }

  handleKeyDown(event) {
    const move = { ArrowRight: "advanceStep", ArrowLeft: "undoStep" }[event.key];
    if (!move || event.altKey || event.metaKey || event.target.closest("select, .grid")) return;
    event.preventDefault();
    this.updateReplay((replay) => replay[move]());
  }

  drawPlayer() {
    const { replay, hypotheses, lesson } = this;
    this.position = replay?.position ?? {
      shownColumns: [],
      versionSpace: hypotheses.allRows,
      picks: [],
      current: null,
    };
    this.versionSpace = new Set(this.position.versionSpace);
    this.tied = new Set(replay?.isTied ? this.position.picks : []);
    this.getPart("back").setAttribute("aria-disabled", !replay || replay.history.length === 1);
    this.getPart("next").setAttribute("aria-disabled", !replay || replay.isOver);
    this.getPart("next").textContent = replay?.isTied ? "Choose the worst →" : "Next example →";
    this.getPart("narration").replaceChildren(...(replay ? this.describeStep() : [`${lesson.reason} `, ...this.describeInseparableRows()]));
    this.getPart("choices").replaceChildren(...this.createChoiceButtons());
    const [bar, count] = this.getPart("remaining").children;
    bar.style.backgroundSize = `${(100 * this.versionSpace.size) / hypotheses.names.length}%`;
    count.textContent = `${formatNumber(this.versionSpace.size)} of ${formatCount(hypotheses.names.length, "row")} left`;
    this.getPart("log").replaceChildren(...this.createLogEntries());
    if (hypotheses.points) this.getPart("portraits").replaceChildren(...this.createPortraits());
    this.drawBoard();
    urlState.saveState();
  }

  createRowName(row) {
    return createElement(
      "b",
      { class: row === this.lesson.target ? "target-name" : "current-name" },
      this.hypotheses.addOutcome(this.hypotheses.names[row], row),
    );
  }

  createExample(column) {
    return createElement(
      "span",
      { class: "example" },
      ...this.hypotheses.formatExample(this.lesson.target, column),
    );
  }

  describeStep() {
    const { replay, position, lesson } = this;
    const previous = replay.history.at(-2);
    const fragments = [];
    if (!previous) fragments.push("The target is ", this.createRowName(lesson.target), ". ");
    else if (!position.chosen) {
      const removed = previous.versionSpace.length - position.versionSpace.length;
      fragments.push(
        this.createExample(position.shownColumns.at(-1)),
        ` rules out ${removed ? formatCount(removed, "row") : "nothing"}. `,
      );
    }
    return [
      ...fragments,
      ...this.describeLearnerUpdate(previous),
      ...(replay.isOver ? this.describeOutcome() : []),
    ];
  }

  describeLearnerUpdate(previous) {
    const { replay, position } = this;
    if (replay.isTied)
      return [`The learner likes ${formatCount(position.picks.length, "row")} equally. Choose for it:`];
    if (replay.isIndifferent && position.finish?.length === 0 && position.versionSpace.length > 1) {
      return [];
    }
    if (position.current === null) {
      const order = replay.queries
        ? "each wrong guess meets one of the examples to come"
        : "the same examples follow";
      return [`Too many rows tie to list. Whichever the learner takes, ${order}.`];
    }
    const verb = replay.queries
      ? "guesses"
      : !previous
        ? "starts at"
        : previous.current === position.current
          ? "stays at"
          : "moves to";
    const tie = position.tieSize > 1 ? `, one of ${formatNumber(position.tieSize)} that tie` : "";
    return [`The learner ${verb} `, this.createRowName(position.current), `${tie}. `];
  }

  describeOutcome() {
    const { replay, position } = this;
    const count = position.shownColumns.length;
    const cost = replay.queries
      ? `${count} wrong ${count === 1 ? "guess" : "guesses"}`
      : formatCount(count, "example");
    const others = position.versionSpace.length - 1;
    const inseparable = this.describeInseparableRows();
    const { outcomes } = this.hypotheses;
    const hasOneOutcome = outcomes && new Set(position.versionSpace.map((row) => outcomes[row])).size === 1;
    const rest = `${formatCount(others, "other row")} ${hasOneOutcome ? "of the same outcome " : ""}not ruled out`;
    return [
      createElement("b", {}, `${inseparable.length ? "Not singled out" : "Taught"}, after ${cost}`),
      others ? `, with ${rest}. ` : ".",
      ...inseparable,
    ];
  }

  describeInseparableRows() {
    const rows = this.hypotheses.findInseparableRows(this.lesson.target);
    const names = createRowList(rows, (row) => this.createRowName(row));
    return rows.length ? ["No example separates the target from ", names, "."] : [];
  }

  createChoiceButtons() {
    const tied = [...this.tied];
    const choices = tied
      .slice(0, MAX_CHOICES)
      .map((row) => createButton({ click: () => this.chooseRow(row) }, this.createRowName(row)));
    const more = tied.length - choices.length;
    return more
      ? [
          ...choices,
          createElement("span", { class: "muted" }, `or any of ${formatNumber(more)} more on the board`),
        ]
      : choices;
  }

  createLogEntries() {
    const steps =
      this.replay?.history.filter(({ shownColumns, chosen }) => shownColumns.length && !chosen) ?? [];
    return steps.map(({ shownColumns, versionSpace }) =>
      createElement(
        "li",
        {},
        this.createExample(shownColumns.at(-1)),
        ` leaves ${formatNumber(versionSpace.length)}`,
      ),
    );
  }

  createPortraits() {
    const { hypotheses, lesson, position } = this;
    const createPortrait = (kind, title, row) =>
      createElement(
        "figure",
        { class: kind },
        createPicture(hypotheses, row, position.shownColumns, lesson.target),
        createElement("figcaption", {}, title, row === null ? "?" : this.createRowName(row)),
      );
    return [
      createPortrait("target", "Target: ", lesson.target),
      createPortrait("current", "Learner: ", position.current),
    ];
  }

  getRowClass(row) {
    const kinds = {
      eliminated: !this.versionSpace.has(row),
      tied: this.tied.has(row),
      current: row === this.position.current,
      target: row === this.lesson.target,
    };
    return Object.keys(kinds)
      .filter((kind) => kinds[kind])
      .join(" ");
  }

  /** A board of pictures. Returns the function that redraws it. */
  createTileBoard() {
    const { hypotheses } = this;
    const tiles = hypotheses.allRows.map((row) =>
      createButton(
        { click: () => this.chooseRow(row) },
        createPicture(hypotheses, row),
        hypotheses.getFullName(row),
      ),
    );
    const frame = createElement("div", { class: "tiles" }, ...tiles);
    this.getPart("board").append(frame);
    return () => {
      tiles.forEach((tile, row) => {
        tile.className = `tile ${this.getRowClass(row)}`;
        tile.tabIndex = this.tied.has(row) && this.tied.size > MAX_CHOICES ? 0 : -1;
      });
      const { offsetTop, offsetHeight } = tiles[this.getFocusedRow()];
      frame.scrollTop = clamp(frame.scrollTop, offsetTop + offsetHeight - frame.clientHeight, offsetTop);
    };
  }

  /** The row that the board keeps in view. */
  getFocusedRow() {
    return this.position.current ?? this.position.picks[0] ?? this.lesson.target;
  }

  /** The table as a board. Returns the function that redraws it. */
  createGridBoard() {
    const { hypotheses } = this;
    const { allRows, allColumns } = hypotheses;
    const getExampleClass = (row, column) =>
      hypotheses.contradicts(row, this.lesson.target, column) ? "contradicted" : "shown";
    const grid = new Grid(this.getPart("board"), hypotheses, {
      label: "The rows. At a tie, the arrow keys and Enter choose one.",
      getRowClass: (row) => this.getRowClass(row),
      getCellClass: (row, column) =>
        this.position.shownColumns.includes(column) ? getExampleClass(row, column) : "",
      onClick: (row) => this.chooseRow(row),
      onEnter: (row) => this.chooseRow(row),
    });
    const moveToFront = (first, all) => [...new Set([...first, ...all])];
    return () => {
      const { shownColumns, versionSpace, current } = this.position;
      const keepsOrder = allRows.length <= MAX_ROWS_WITHOUT_REORDERING;
      const recent = (this.replay?.history ?? [])
        .map((position) => position.current)
        .filter((row) => row !== null);
      const rows = keepsOrder
        ? allRows
        : moveToFront([this.lesson.target, ...recent, ...this.tied, ...versionSpace], allRows);
      grid.showRows(
        rows,
        allColumns.length <= MAX_COLUMNS_WITHOUT_REORDERING
          ? allColumns
          : moveToFront(shownColumns, allColumns),
      );
      grid.markRow(current);
      grid.scrollToRow(this.getFocusedRow());
      if (shownColumns.length) grid.scrollToColumn(shownColumns.at(-1));
    };
  }
}
