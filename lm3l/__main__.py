import sys

from lm3l.cli import main

sys.exit(main())
