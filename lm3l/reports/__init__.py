"""The HTML report, the exported script, and the paper's tables and figures."""
