"""The variants of a table against their definition, and the Hamming learner's cost with and without them."""

from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import teachdim as td
from teachdim.games import best_teacher
from teachdim.games.game import GameSettings
from teachdim.games.rules import GameRules
from teachdim.games.teaching import compute_lessons
from teachdim.solvers.bitset import unpack_bits
from teachdim.solvers.game_search.hamming_bound import NO_VARIANTS, build_variant_table


@st.composite
def draw_union_of_products(draw, has_many_values):
    """Each variable is one-hot, or one column. Some rows of the products are left out."""
    value_counts = draw(st.lists(st.integers(1, 3), min_size=2, max_size=5))
    rows = set()
    for _ in range(draw(st.integers(1, 3))):
        rows |= set(
            product(*(draw(st.sets(st.integers(0, count - 1), min_size=1)) for count in value_counts))
        )
    rows -= draw(st.sets(st.sampled_from(sorted(rows)), max_size=min(2, len(rows) - 1)))
    blocks = []
    for codes, count in zip(np.array(sorted(rows)).T, value_counts, strict=True):
        is_one_column = (count < 3 or has_many_values) and draw(st.booleans())
        blocks.append(codes[:, None] if is_one_column else codes[:, None] == np.arange(count))
    codes = np.hstack(blocks).astype(np.int16)
    values = [list("abc") if column.max() > 1 else ["no", "yes"] for column in codes.T]
    return td.HypothesisClass.from_codes(codes, values=values)


@given(draw_union_of_products(has_many_values=True))
def test_variants_match_the_definition(hypotheses):
    codes = hypotheses.labels.codes
    variants = build_variant_table(codes)
    for variable, (first_value, end_value) in enumerate(pairwise(variants.first_value)):
        is_inside = unpack_bits(variants.columns[variable], codes.shape[1])
        distances = (codes[:, None, is_inside] != codes[:, is_inside]).sum(axis=2)
        values = variants.values[:, variable]
        assert np.array_equal(distances > 0, values[:, None] != values)
        assert len(np.unique(distances)) == 2
        is_equal_outside = (codes[:, None, ~is_inside] == codes[:, ~is_inside]).all(axis=2)
        for value in range(first_value, end_value):
            expected = is_equal_outside[values == value].any(axis=0)
            assert np.array_equal(unpack_bits(variants.variant_rows[value], len(codes)), expected)


@pytest.mark.parametrize("protocol", ["samples", "queries"])
@settings(max_examples=40)
@given(st.booleans(), st.data())
def test_the_bound_preserves_costs(protocol, positive, data):
    hypotheses = data.draw(draw_union_of_products(has_many_values=not positive))
    rules = GameRules(
        hypotheses, protocol, start=data.draw(st.sampled_from(hypotheses.names)), positive=positive
    )

    def compute_costs(initial_work):
        game_settings = GameSettings(best_teacher_initial_work=initial_work)
        lessons = compute_lessons(
            rules, td.learners.Hamming(), list(range(len(hypotheses))), settings=game_settings
        )
        return [lesson.figure() for lesson in lessons.values()]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(best_teacher, "factorize_class", lambda _: [])
        actual = compute_costs(1)  # the first round, which has no variants, then solves nothing
        patch.setattr(best_teacher, "build_variant_table", lambda _: NO_VARIANTS)
        assert actual == compute_costs(400_000)
