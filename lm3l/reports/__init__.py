"""Things to hand over: offline HTML pages and scripts."""
