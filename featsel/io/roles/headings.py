"""What a column's heading says about it. The other rules check that against the values."""

import re
from collections.abc import Iterable

from featsel.io.table import LABEL_NAMES

_PERSONS = "patient|subject|participant|donor|mouse|animal|person|individual"
_RECORDS = f"sample|case|record|row|customer|client|user|passenger|employee|{_PERSONS}"

ID = re.compile(rf"(?i:id|.*[_ .-]ids?|id[_ .-].*|({_RECORDS}|gene)id)|.*[a-z](Id|ID)")
"""patient_id, PassengerId, userid."""
INDEX = re.compile(r"(?i:index|idx|level_0|__index_level_0__|row[_.]?names)")
"""What pandas and R call their row numbers when they make a column of them."""
SUBJECT = re.compile(
    rf"(?i:({_PERSONS})([_ .-]?(id|no|number))?|sample([_ .-]?name)?"
    r"|(sample|customer|user)[_ .-]?id)"
)
"""Someone who may have given several rows."""
CODES = re.compile(f"{ID.pattern}|{INDEX.pattern}|{SUBJECT.pattern}")
CODES_HINT = re.compile(f"id|index|sample|level_0|names|{_PERSONS}")
"""Found in any such heading in lower case, and much quicker to seek among 100,000 genes."""
PERHAPS_ID = re.compile(
    rf"[A-Z]{{1,2}}ID|(?i:(.*[_ .])?(no\.?|nr|code|key)|[psu]id|order|obs|({_RECORDS})([_ .]?num(ber)?)?)"
)
"""PID, Order, sample. Such a heading may also be a measurement's, as the gene BID is."""
SAMPLE_ID = re.compile(rf"{CODES.pattern}|{PERHAPS_ID.pattern}|(?i:.*id|samples|barcode)")
"""An ID that is fit to name the samples."""
CORNER = re.compile(rf"{CODES.pattern}|(?i:sample|name|gene|probe|feature|wavelength)")
"""The corner of a table whose first column names the rows."""

LOCUS = re.compile(r"(?i:chr|chrom|chromosome|seqnames?|strand)")
POSITION = re.compile(r"(?i:(chrom)?(start|end|stop)|pos|position|width)")
"""A feature's place on a chromosome. Without a LOCUS beside them, Start and End may be samples."""
MEASURED = re.compile(rf"{POSITION.pattern}|(?i:(gene[_ .]?|effective_)?length|total|sum|mean|average)")
"""A figure about a feature, which cannot serve as its name."""
ANNOTATION = re.compile(
    rf"(?!{POSITION.pattern}$)(?:{LOCUS.pattern}|{MEASURED.pattern}|(?i:.*[_ .]ids?|geneid|entrez.*"
    r"|gene|probe|feature|(wave ?(length|number)|raman shift|frequency|m/z|retention time)s?\b.*|mz|rt))"
)
"""In a table with features in rows, a column that describes the feature and is no sample."""
RESULT = re.compile(
    r"(?i:score|[pq][-_ .]?val(ue)?|padj|adj\.p\.val|fdr\b.*|log2?[_ ]?f(c|old[_ ]?change)|fold change"
    r"|basemean|peptides|mol\. weight.*)"
)
"""The result of an analysis. Such a table has other columns that are no samples, under any headings."""
CONVENTIONAL_LABELS = ("targets", "gnd", "cell_type", "celltype", "leiden", "louvain")
"""Among the annotations of the samples, these mark the label if none of LABEL_NAMES does."""


def usual_label(annotations: Iterable[str]) -> list[str]:
    """The annotation that is the label by its heading, as a list of one or none."""
    by_folded = {heading.lower(): heading for heading in annotations}
    return [by_folded[name] for name in (*LABEL_NAMES, *CONVENTIONAL_LABELS) if name in by_folded][:1]


def names_codes(heading: str) -> bool:
    """Whether the heading is one such as patient_id, under which a word is a code and no bad number."""
    return bool(ID.fullmatch(heading) or SUBJECT.fullmatch(heading))
