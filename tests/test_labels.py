from hypothesis import given
from hypothesis import strategies as st

from image_multilabel.labels import Labels, mask, multi_hot, shortest_form


@given(st.text("+-?", min_size=1, max_size=9))
def test_equal_labels_have_one_shortest_form_that_means_the_same(signs):
    positive, negative, unknown = (
        tuple(i for i, s in enumerate(signs) if s == sign) for sign in "+-?"
    )
    short = shortest_form(Labels(positive, unknown=unknown), len(signs))
    assert short == shortest_form(Labels(positive, negative, rest_unknown=True), len(signs))
    assert multi_hot(short.positive, len(signs)).tolist() == [sign == "+" for sign in signs]
    assert mask(short, len(signs)).tolist() == [sign != "?" for sign in signs]
    assert len(short.negative + short.unknown) == min(len(negative), len(unknown))
