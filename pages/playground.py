"""Playground: monotonic metric learning in two dimensions."""

import streamlit as st

st.title("Playground", anchor=False)
