"""The kinds of label. A new kind is a module with a `Target`, and one line here.

No numpy here: --help reads this file.
"""

TARGETS = {
    "classes": "featsel.targets.classes:Classes",
    "numbers": "featsel.targets.numbers:Numbers",
}
"""Each value of --label-type, and its class."""
