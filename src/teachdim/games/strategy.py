"""The witness of a lesson: the teacher's move in every reachable state, and how to build and display it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from graphlib import TopologicalSorter
from itertools import islice
from typing import NamedTuple

from teachdim.core.bounds import Bounds
from teachdim.core.display import Diagram, Json
from teachdim.core.results import Witness
from teachdim.games.game import TeachingGame
from teachdim.solvers.integer_bitset import list_members

_MAX_DISPLAYED_NAMES = 5
_MAX_SUMMARY_EXAMPLES = 12
_MAX_DISPLAYED_LINES = 200
#: A larger tie is not listed, unless the strategy has a move for each of its rows.
_MAX_LISTED_TIE = 30

INITIAL_TAG = 0

#: For each target, the bounds on its cost. An infinite lower bound means that it cannot be taught.
type BoundsByTarget = dict[int, Bounds[Strategy]]


class GameState(NamedTuple):
    version_space: int
    preferred_rows: tuple[int, ...]
    #: Distinguishes states that are otherwise equal but must not be merged.
    tag: int


class GameMove(NamedTuple):
    current_row: int
    #: Alternative columns, which all have the same effect.
    columns: tuple[int, ...]
    next_state: GameState


class FinalExamples(NamedTuple):
    """Columns that complete the lesson from any current row."""

    columns: Sequence[int]


class _Branch(NamedTuple):
    """A move that is still to be displayed."""

    move: Json
    step_number: int
    indent: str
    is_conditional: bool


class Strategy(Witness):
    """The teacher's moves, as a list of ``states`` that starts with the initial one.

    Each state has the number of rows ``left``, and one of:

    - ``picks``, the learner's preferred rows, and ``moves``. A move applies to the rows in ``holds``, shows
      one of its ``examples`` and leads to the state ``next``. The target needs no move: it ends the lesson.
    - ``finish``: examples that end the lesson from any current row, each with the rows then ``left``.

    The best teacher has one move for each preferred row. The others have one for each permitted answer or,
    if those are too many, only the moves of one longest play, or only the initial state.
    """

    kind = "strategy"

    def __init__(
        self,
        game: TeachingGame,
        target: int,
        states: list[Json] | Callable[[], list[Json]],
        plan: object = None,
    ) -> None:
        self.target = game.hypotheses.names[target]
        #: The best teacher's compact form of the strategy. It is not pickled.
        self.plan = plan
        self._is_cooperative = game.teacher.is_cooperative
        self._is_random = game.teacher.is_random
        self._uses_queries = game.uses_queries
        self._states = states

    def __getstate__(self) -> Json:
        return vars(self) | {"_states": self.states, "plan": None}

    @cached_property
    def states(self) -> list[Json]:
        return self.build_states()

    @cached_property
    def lengths(self) -> list[int]:
        """For each state, the maximum number of examples that can follow."""
        states = self.states
        lengths = [0] * len(states)
        for index in reversed(range(len(states))):
            length = len(states[index].get("finish", ()))
            for move in states[index].get("moves", ()):
                length = max(length, 1 + lengths[move["next"]])
            lengths[index] = length
        return lengths

    def build_states(self) -> list[Json]:
        """Return the states, which are built on the first call."""
        states = self._states
        if callable(states):
            states = states()
            self._states = states
        return states

    def to_json(self) -> Json:
        return {"states": self.states}

    def format_summary(self) -> str:
        """Return the examples of one longest play."""
        if self._is_random:
            return ""
        examples = []
        state = self.states[0]
        while state.get("moves"):
            move = self._find_longest_move(state)
            examples.append(_format_examples(move)[0] if move["examples"] else f"not {move['holds'][0]}")
            state = self.states[move["next"]]
        examples += map(_format_step, state.get("finish", ()))
        summary = _join_abbreviated(examples, ", ", _MAX_SUMMARY_EXAMPLES)
        if self._is_cooperative and any(len(state.get("moves", ())) > 1 for state in self.states):
            return f"{summary}; other ties go other ways"
        return summary

    def iter_lines(self) -> Iterator[str]:
        initial = self.states[0]
        if not self._is_cooperative and initial.get("moves"):
            yield "One longest play:"
        if initial.keys() == {"left"}:
            yield "The plays are too many to list."
            return
        learner_text = self._format_learner(initial.get("picks"), "holds")
        yield f"Start: {_format_row_count(initial['left'])}{learner_text}"
        lines = self._iter_move_lines()
        yield from islice(lines, _MAX_DISPLAYED_LINES)
        if next(lines, None):
            yield "… the JSON form has the rest."

    def iter_records(self) -> Iterator[Json]:
        for index, state in enumerate(self.states):
            for move in state.get("moves", ()):
                next_state = self.states[move["next"]]
                for column, label in move["examples"].items() or [(None, None)]:
                    yield {
                        "state": index,
                        "holds": " or ".join(move["holds"]),
                        "instance": column,
                        "label": label,
                        "left": next_state["left"],
                        "moves_to": " or ".join(next_state.get("picks", ())),
                        "next": move["next"],
                    }
            for step in state.get("finish", ()):
                yield {
                    "state": index,
                    "holds": "any",
                    "instance": step["column"],
                    "label": step["label"],
                    "left": step["left"],
                    "moves_to": "",
                    "next": None,
                }

    def build_diagram(self) -> Diagram:
        nodes = []
        edges = []
        for index, state in enumerate(self.states):
            rows = _join_abbreviated(state["picks"]) if "picks" in state else "any pick"
            node = f"{rows} ({_format_row_count(state['left'])})"
            if state.get("finish"):
                node += ", then " + ", ".join(map(_format_step, state["finish"]))
            nodes.append(node)
            for move in state.get("moves", ()):
                text = _join_abbreviated(_format_examples(move))
                if state.get("picks") != move["holds"]:
                    text = f"if {_join_abbreviated(move['holds'])}: {text}"
                edges.append((index, move["next"], text))
        return Diagram(nodes, edges)

    def _find_longest_move(self, state: Json) -> Json:
        moves = state["moves"]
        return moves[0] if len(moves) == 1 else max(moves, key=lambda move: self.lengths[move["next"]])

    def _iter_move_lines(self) -> Iterator[str]:
        """Traverse depth first, indenting the branches of a tie and expanding a shared state once."""
        yield from self._iter_final_lines(self.states[0], 1, "")
        stack = self._list_branches(self.states[0], 1, "")
        visited = set()
        while stack:
            move, step_number, indent, is_conditional = stack.pop()
            next_state = self.states[move["next"]]
            if is_conditional:
                yield f"{indent}If {_join_abbreviated(move['holds'])}:"
                if self._is_cooperative:
                    indent += "  "
            verb = "stays at" if next_state.get("picks") == move["holds"] else "moves to"
            effect = f"{_format_row_count(next_state['left'])} left"
            effect += self._format_learner(next_state.get("picks"), verb)
            yield f"{indent}{step_number}. {_format_examples(move)[0]}: {effect}"
            if move["next"] not in visited:
                visited.add(move["next"])
                yield from self._iter_final_lines(next_state, step_number + 1, indent)
                stack += self._list_branches(next_state, step_number + 1, indent)
            elif self.lengths[move["next"]]:
                yield f"{indent}Then as above."

    def _list_branches(self, state: Json, step_number: int, indent: str) -> list[_Branch]:
        """Return the moves to display, last first: all for the best teacher, and otherwise a longest one."""
        moves = state.get("moves", [])
        if self._is_cooperative or not moves:
            return [
                _Branch(move, step_number, indent, is_conditional=move["holds"] != state["picks"])
                for move in reversed(moves)
            ]
        move = self._find_longest_move(state)
        has_tie = "picks" not in state or len(state["picks"]) > 1
        return [_Branch(move | {"holds": move["holds"][:1]}, step_number, indent, is_conditional=has_tie)]

    def _iter_final_lines(self, state: Json, first_number: int, indent: str) -> Iterator[str]:
        if "finish" not in state:
            return
        if self._uses_queries:
            yield f"{indent}Answer each query with the first of these that contradicts it:"
        for step_number, step in enumerate(state["finish"], first_number):
            ending = self._format_learner([self.target], "holds") if step is state["finish"][-1] else ""
            effect = f"{_format_row_count(step['left'])} left{ending}"
            yield f"{indent}{step_number}. {_format_step(step)}: {effect}"

    def _format_learner(self, row_names: list[str] | None, verb: str) -> str:
        if not row_names:
            return ", with a wide tie"
        return f", the learner {'asks about' if self._uses_queries else verb} {_join_abbreviated(row_names)}"


def create_initial_state(game: TeachingGame, target: int) -> GameState:
    return GameState(game.all_rows, list_tied_rows(game.get_initial_rows(target)), tag=INITIAL_TAG)


def list_tied_rows(preferred_rows: int) -> tuple[int, ...]:
    """Return the members of ``preferred_rows``, or nothing if they are too many to list."""
    return tuple(list_members(preferred_rows)) if preferred_rows.bit_count() <= _MAX_LISTED_TIE else ()


def serialize_states(
    game: TeachingGame,
    target: int,
    initial_state: GameState,
    get_moves: Callable[[GameState], Iterable[GameMove] | FinalExamples],
) -> list[Json]:
    """Return the reachable states in the format of `Strategy`, in topological order."""
    names = game.hypotheses.names
    queue = [initial_state]
    state_indices = {initial_state: 0}
    documents: list[Json] = []
    is_sorted = True
    for index, state in enumerate(queue):
        moves = get_moves(state)
        if isinstance(moves, FinalExamples):
            documents.append(serialize_final_state(game, target, state.version_space, moves.columns))
            continue
        merged_moves: dict[tuple[tuple[int, ...], int], Json] = {}
        for current_row, columns, next_state in moves:
            next_index = state_indices.setdefault(next_state, len(queue))
            if next_index == len(queue):
                queue.append(next_state)
            if (columns, next_index) not in merged_moves:
                examples = game.get_examples(target, columns)
                merged_moves[columns, next_index] = {"holds": [], "examples": examples, "next": next_index}
                is_sorted &= next_index > index
            merged_moves[columns, next_index]["holds"].append(names[current_row])
        document: Json = {"left": state.version_space.bit_count()}
        if state.preferred_rows:
            document["picks"] = [names[row] for row in state.preferred_rows]
        document["moves"] = list(merged_moves.values())
        documents.append(document)
    return documents if is_sorted else _sort_topologically(documents)


def serialize_final_state(
    game: TeachingGame, target: int, version_space: int, columns: Sequence[int]
) -> Json:
    """Return a state that shows ``columns`` in order."""
    document: Json = {"left": version_space.bit_count(), "finish": []}
    examples = game.get_examples(target, columns)
    for column, (name, label) in zip(columns, examples.items(), strict=True):
        version_space &= game.get_consistent_rows(target, column)
        document["finish"].append({"column": name, "label": label, "left": version_space.bit_count()})
    return document


def _sort_topologically(states: list[Json]) -> list[Json]:
    successors = {
        index: [move["next"] for move in state.get("moves", ())] for index, state in enumerate(states)
    }
    order = list(TopologicalSorter(successors).static_order())[::-1]
    new_indices = {old_index: new_index for new_index, old_index in enumerate(order)}
    for state in states:
        for move in state.get("moves", ()):
            move["next"] = new_indices[move["next"]]
    return [states[index] for index in order]


def _format_examples(move: Json) -> list[str]:
    return [f"{column} = {label}" for column, label in move["examples"].items()] or ["no"]


def _format_step(step: Json) -> str:
    return f"{step['column']} = {step['label']}"


def _format_row_count(row_count: int) -> str:
    return "1 row" if row_count == 1 else f"{row_count:,} rows"


def _join_abbreviated(
    texts: list[str], separator: str = " or ", max_items: int = _MAX_DISPLAYED_NAMES
) -> str:
    if len(texts) > max_items:
        texts = [*texts[: max_items - 1], f"{len(texts) - max_items + 1:,} more"]
    return separator.join(texts)
