"""Figures from selections, models, evaluations and encoded rows. Nothing here touches a file."""

import logging

# matplotlib's remarks on fonts and its cache would bury our own lines. A caller's logging still gets them.
logging.getLogger("matplotlib").addHandler(logging.NullHandler())
