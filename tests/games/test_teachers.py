"""The permitted counterexamples, by query and by target, against their definition."""

import pytest

import teachdim as td
from teachdim.games.counterexamples import TargetCounterexamples
from teachdim.games.game import TeachingGame
from teachdim.games.rules import GameRules

LANGUAGES = td.load("dfa:states=2,length=2")
WEIGHTS = {column: index % 3 for index, column in enumerate(LANGUAGES.instances)}


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize(("name", "weights"), [("worst", None), ("shortest", None), ("random", WEIGHTS)])
def test_counterexamples_match_the_definition(name, weights, positive):
    game = TeachingGame(
        GameRules(LANGUAGES, "queries", name, positive=positive, weights=weights), td.learners.Const()
    )
    codes = LANGUAGES.labels.codes
    lengths = LANGUAGES.column_coordinates[:, 0]
    rows_by_label = [
        [sum(1 << row for row, label in enumerate(labels) if label == code) for code in (0, 1)]
        for labels in codes.T
    ]
    for query, query_codes in enumerate(codes):
        answers = game.teacher.list_counterexamples(query_codes.tolist(), rows_by_label)
        for target, target_codes in enumerate(codes):
            expected = {
                column
                for column, column_name in enumerate(LANGUAGES.instances)
                if target_codes[column] != query_codes[column]
                and (target_codes[column] == 1 or not positive)
                and (weights is None or weights[column_name] > 0)
            }
            if name == "shortest":
                expected = {column for column in expected if lengths[column] == lengths[list(expected)].min()}
            examples = TargetCounterexamples(game, target)
            assert set(examples.columns[examples.get_answer_mask(query)].tolist()) == expected
            assert {answer.column for answer in answers if answer.targets >> target & 1} == expected
