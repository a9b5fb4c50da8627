"""AppTest runs a script, and the app is a function."""

import app

app.main()
