"""A table whose text would run as HTML, Markdown, Python or a formula if it could."""

import csv
import io

NAMES = ["<img src=x onerror=alert(1)>", "![x](y)", '"); import os #', "=1+1", "a`b</script>"]
LEVELS = ["<b>low</b>", "[mid](http://example.invalid)", "=high"]


def table_text():
    buffer = io.StringIO()
    rows = [
        [n % 7, (n * 5) % 11 - 5, n % 4, f"@who {n}", LEVELS[(n % 7 + n % 3) // 3]]
        for n in range(45)
    ]
    csv.writer(buffer).writerows([NAMES, *rows])
    return buffer.getvalue()
