"""How consistent the grading is, and where."""

import streamlit as st

from lm3l.analysis import yardsticks
from lm3l.analysis.review import review_seconds
from lm3l.analysis.suspects import FEWEST_ROWS
from lm3l.app.shell.folding import choose_group
from lm3l.app.shell.mirrors import remembered
from lm3l.app.shell.waiting import result_of
from lm3l.app.shell.widgets import chart, show_table
from lm3l.app.shell.workspace import Workspace
from lm3l.core.progress import stage
from lm3l.core.text import quoted
from lm3l.evaluation.resampling import CONFIDENCE, FEWEST_UNITS, Interval
from lm3l.fitting.costs import counting_seconds
from lm3l.io.table import Kind
from lm3l.order.order import Order
from lm3l.order.pairs import CHANCE
from lm3l.plotting.yardsticks import class_pairs_figure, leans_figure
from lm3l.preprocessing.dataset import Dataset
from lm3l.preprocessing.groups import group_units, segment_columns
from lm3l.present.wording import percent
from lm3l.present.worklist import interval_text, segments_sentence, segments_table


def show_yardsticks(space: Workspace) -> None:
    dataset, group = space.study.dataset, space.study.schema.group
    overall, by_segment = st.columns([2, 3], gap="large")
    with overall:
        _show_agreement(dataset, group)
    with by_segment:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            names = segment_columns(dataset)
            meaning = "Any category, such as a region or an officer, or a date."
            name = remembered(
                st.selectbox, "By", "segment", next(iter(names), None), options=names, help=meaning
            )
            choose_group(space)
        if name is None:
            st.caption("The table has no category or date to compare by.")
        elif len(dataset) < FEWEST_ROWS:
            st.caption("There are too few rows to judge any segment by.")
        else:
            _show_segments(dataset, name)
    units = "rows" if group is None else f"whole groups of {quoted(group)}"
    st.caption(
        f"Intervals are {CONFIDENCE:.0%}, from resampling {units}. "
        "Those of the leans hold for all the segments at once, so none is accused on noise. "
        f"The plots leave out a class or segment with fewer than {FEWEST_UNITS} of them."
    )


def _show_agreement(dataset: Dataset, group: str | None) -> None:
    def work() -> tuple[Interval, dict[tuple[int, int], Interval]]:
        rows = (
            Order.of(dataset.recorded(), dataset.directions),
            dataset.y,
            group_units(dataset, group),
        )
        with stage(0, 0.2):
            overall = yardsticks.overall_agreement(*rows)
        with stage(0.2, 1):
            return overall, yardsticks.agreement_by_classes(*rows)

    seconds = 8 * counting_seconds(dataset) + 0.01 * len(dataset.class_names) ** 2
    found = result_of(
        "agreement",
        dataset.key,
        work,
        doing="Counting",
        button="Measure the agreement",
        seconds=seconds,
    )
    if found:
        st.markdown(f"**Agreement is {interval_text(found[0], percent)}.** Chance is {CHANCE:.0%}.")
        chart(class_pairs_figure(dataset.class_names, found[1]), "class-pairs", toolbar=False)


def _show_segments(dataset: Dataset, name: str) -> None:
    found = result_of(
        "segments",
        (dataset.key, name),
        lambda: yardsticks.segments(dataset, name),
        doing="Comparing the segments",
        button="Compare the segments",
        seconds=review_seconds(dataset),
    )
    if found:
        st.markdown(segments_sentence(name, found))
        chart(
            leans_figure(found, over_time=dataset.table[name].kind is Kind.DATE),
            "leans",
            toolbar=False,
        )
        show_table(segments_table(found))
