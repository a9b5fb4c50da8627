"""What was decided about the table, and what is left to decide."""

import streamlit as st

from lm3l.app.data.counts import held_out
from lm3l.app.shell.frame import page_path
from lm3l.app.shell.widgets import notes
from lm3l.app.shell.workspace import Workspace
from lm3l.core.text import counted, listed
from lm3l.order.pairs import PairCounts
from lm3l.preprocessing import decisions
from lm3l.preprocessing.evidence import MOST_ROWS, Finding
from lm3l.preprocessing.schema import Role
from lm3l.present import wording

_QUESTIONS_IN_VIEW = 4


def show_summary(space: Workspace, counts: PairCounts | None) -> None:
    draft = space.draft
    if space.state.unusable:
        _offer_direct(space)
        return
    words, action = st.columns([3, 1], vertical_alignment="center")
    with action:
        label = (
            "Confirm the target and learn" if draft.schema.proposed.roles else "Learn a distance"
        )
        if st.button(f"{label} →", type="primary", width="stretch"):
            st.switch_page(page_path("learn"))
        agreement = wording.agreement_sentence(counts, held_out(space)) if counts else ""
    sentences = [decisions.criteria_sentence(draft.schema), agreement, _set_aside(space)]
    words.info(" ".join(filter(None, sentences)))


def _offer_direct(space: Workspace) -> None:
    """A table of a few rows can show no trend, though its owner knows of one."""
    draft = space.draft
    ordered = [name for name, found in space.evidence_on(draft).items() if found.mean_classes]
    if ordered and not draft.schema.monotone:
        st.button(
            "Mark every ordered column direct, and go on",
            on_click=space.edit,
            args=(lambda now: now.with_roles(dict.fromkeys(ordered, Role.DIRECT)),),
            help="You can then change each one under Features.",
        )


def _set_aside(space: Workspace) -> str:
    draft = space.draft
    evidence = space.evidence_on(draft)
    unused = [name for name, role in draft.schema.feature_roles.items() if role is Role.IGNORE]
    leaks = [name for name in unused if evidence[name].finding is Finding.LEAK]
    if not unused:
        return ""
    aside = f", among them {listed(leaks, 3)} for giving the class away" if leaks else ""
    return f"{counted(len(unused), 'column is', 'columns are')} left out{aside}."


def show_notices(space: Workspace) -> None:
    draft = space.draft
    table, schema, evidence = draft.table, draft.schema, space.evidence_on(draft)
    questions = list(enumerate(decisions.questions(table, schema, evidence)))
    if questions:
        with st.container(border=True, key="questions", gap="xsmall"):
            st.markdown("**For you to decide**")
            _ask(space, questions[:_QUESTIONS_IN_VIEW])
            if rest := questions[_QUESTIONS_IN_VIEW:]:
                with st.expander(f"{len(rest)} more"):
                    _ask(space, rest)
    notices = [*table.notices, *decisions.code_sentences(schema.missing)]
    if evidence:
        notices += decisions.ignored_sentences(schema, evidence)
    if not space.state.unusable:
        notices += filter(
            None, [decisions.scaling_sentence(table, schema), *space.study.dataset.notices]
        )
    if len(table) > MOST_ROWS:
        notices.append(
            f"Evidence comes from a random {MOST_ROWS:,} rows; the counts use every row."
        )
    if notices:
        with st.expander(f"What else was done with the table ({len(notices)})"):
            notes(notices)


def _ask(space: Workspace, questions: list[tuple[int, decisions.Question]]) -> None:
    for place, question in questions:
        text, button = st.columns([4, 1], vertical_alignment="center")
        text.markdown(question.text)
        if question.change:
            button.button(
                question.button,
                # By its words too, so that a second click cannot answer the next question.
                key=f"question-{place}-{hash(question.text)}",
                on_click=space.edit,
                args=(question.change,),
                width="stretch",
            )
