"""The size of the visitor's window. Plotly figures do not rearrange or grow by themselves."""

from pathlib import Path

import streamlit as st

from lm3l.playground.lessons import LESSONS
from lm3l.playground.plane import Look
from lm3l.playground.scene import Scene

_USUAL = {"width": 1280, "height": 720}
_PHONE_WIDTH = 760  # As in style.css.
_REPORT_SIZE = """
export default function ({ data, setStateValue }) {
  const report = () => {
    const round = (pixels) => 40 * Math.floor(pixels / 40);
    const size = { width: round(window.innerWidth), height: round(window.innerHeight) };
    // A phone's height changes whenever its keyboard or address bar slides in.
    const grew = size.height !== data.height && size.width >= data.phone;
    if (size.width !== data.width || grew) setStateValue("size", size);
  };
  let timer;
  const reportSoon = () => { clearTimeout(timer); timer = setTimeout(report, 300); };
  report();
  window.addEventListener("resize", reportSoon);
  return () => { clearTimeout(timer); window.removeEventListener("resize", reportSoon); };
}
"""


def dress(scene: Scene) -> Look:
    """Adds the page's styles, and returns the size of its figures."""
    width, height = _window_size()
    is_narrow = width < _PHONE_WIDTH
    zoom = max(1.0, min(width / _USUAL["width"], height / _USUAL["height"], 3))
    sheets = ["style.css", "presentation.css"] if scene.present else ["style.css"]
    rules = "".join(Path(__file__).with_name(name).read_text(encoding="utf-8") for name in sheets)
    st.html(f"<style>:root {{--zoom: {zoom:.3f}}} {rules}</style>")
    if is_narrow:
        return Look(320, 14, is_narrow=True)
    moves = LESSONS[scene.lesson].is_animated
    if scene.present:
        around, least = (180, 420) if moves else (310, 260)
        return Look(max(least, round(min(height, 0.65 * width) - around * zoom)), round(17 * zoom))
    return Look(round(min(zoom, 1.15) * (490 if moves else 360)), 14)


def _window_size() -> tuple[int, int]:
    reported = (st.session_state.get("window") or {}).get("size") or _USUAL
    size = {name: int(reported[name]) for name in _USUAL}
    reporter = st.components.v2.component("window_size", js=_REPORT_SIZE)
    reporter(key="window", data=size | {"phone": _PHONE_WIDTH}, on_size_change=lambda: None)
    return size["width"], size["height"]
