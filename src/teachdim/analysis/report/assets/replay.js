// Replays a computed strategy. Nothing is searched here: every example comes from the strategy's states.
//
// A state has `picks` and `moves`, each [current rows, column, next state], or it has `finish`: columns that
// end the lesson from any current row. A position is the displayed state:
//   shownColumns   the columns shown so far
//   versionSpace   the rows consistent with them
//   picks          the learner's most preferred rows; empty if the strategy does not record them
//   current        the learner's current row, or null until the user has broken the tie
//   moves, finish  the remainder of the strategy

/** The states of one recorded play, a list of [query, column, size of the tie]. */
function convertPlayToStates(play, target) {
  const states = play.map(([query, column, tieSize], index) => ({
    picks: [query],
    moves: [[[query], column, index + 1]],
    tieSize,
  }));
  return [...states, { picks: [target] }];
}

class Replay {
  /** `isIndifferent` means that the learner has no preference, so that `picks` is the version space. */
  constructor(hypotheses, { target, states }, { queries, isIndifferent }) {
    Object.assign(this, { hypotheses, target, states, queries, isIndifferent });
    this.lengths = [];
    for (let index = states.length - 1; index >= 0; index--) {
      const { moves = [], finish = [] } = states[index];
      this.lengths[index] = Math.max(finish.length, ...moves.map(([, , next]) => 1 + this.lengths[next]));
    }
    this.history = [this.createPosition(states[0], [], hypotheses.allRows)];
  }

  get position() {
    return this.history.at(-1);
  }

  get isTied() {
    return this.position.current === null && this.position.picks.length > 1;
  }

  /** Under samples the teacher moves first, even to a learner that starts at the target. */
  get isOver() {
    const { current, shownColumns, moves, finish } = this.position;
    return current === this.target && (this.queries || shownColumns.length > 0 || !(moves ?? finish)?.length);
  }

  chooseRow(row) {
    if (this.isTied && this.position.picks.includes(row))
      this.history.push({ ...this.position, current: row, chosen: true });
  }

  /** Give the next example, or break a tie against the teacher. */
  advanceStep() {
    if (this.isTied) this.chooseRow(this.findWorstChoice());
    else if (!this.isOver) this.history.push(this.computeNextPosition());
  }

  undoStep() {
    if (this.history.length > 1) this.history.pop();
  }

  createPosition({ picks, moves, finish, tieSize }, shownColumns, versionSpace) {
    if (finish?.length === 0) picks = [this.target];
    picks ??= this.isIndifferent ? versionSpace : [];
    return {
      shownColumns,
      versionSpace,
      picks,
      current: picks.length === 1 ? picks[0] : null,
      moves,
      finish,
      tieSize,
    };
  }

  computeNextPosition() {
    const { shownColumns, versionSpace, current, finish } = this.position;
    const column = finish
      ? finish[this.queries && current !== null ? this.findCounterexample(current) : 0]
      : this.findMove(current)[1];
    const state = finish
      ? { finish: finish.filter((other) => other !== column) }
      : this.states[this.findMove(current)[2]];
    const consistent = versionSpace.filter((row) => !this.hypotheses.contradicts(row, this.target, column));
    return this.createPosition(state, [...shownColumns, column], consistent);
  }

  findMove(row) {
    return this.position.moves.find(([holds]) => holds.includes(row));
  }

  findCounterexample(row) {
    return this.position.finish.findIndex((column) => this.hypotheses.contradicts(row, this.target, column));
  }

  findWorstChoice() {
    const { picks, finish } = this.position;
    const getCost = (row) => {
      if (row === this.target) return -Infinity;
      if (!finish) return this.lengths[this.findMove(row)[2]];
      const index = this.findCounterexample(row);
      return index < 0 ? -finish.length : -index;
    };
    return picks.reduce((worst, row) => (getCost(row) > getCost(worst) ? row : worst));
  }
}
