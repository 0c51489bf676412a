"""What a column's heading says about it. A heading alone decides nothing: `kinds` checks the values too."""

import re

_PERSONS = "patient|subject|participant|donor|mouse|animal|person|individual"

ID = re.compile(r"(?i:id|(.*[_ .-])ids?|id[_ .-].*|index)|.*[a-z](Id|ID)")
"""patient_id, PassengerId, index."""
PERHAPS_ID = re.compile(
    rf"(?i:(.*[_ .])?(no\.?|nr|code|key)|.*id|row|order|obs|#"
    rf"|(sample|case|record|row|{_PERSONS})([_ .]?num(ber)?)?)"
)
"""PID, Order, sample. Such a heading may also be a measurement's, as ACID is."""
SUBJECT = re.compile(rf"(?i)({_PERSONS})([_ .-]?(id|no|number))?|(sample|customer|user)[_ .-]?id")
"""Someone who may have given several rows."""
SAMPLE_ID = re.compile(rf"{ID.pattern}|(?i:samples?([_ .-]?(id|name))?|patient|subject|barcode)")
ROW_NAMES = re.compile(rf"{ID.pattern}|(?i:sample|subject|patient|name|gene|geneid|probe|feature)")
"""The corner of a table whose first column names the rows."""
