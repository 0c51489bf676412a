"""`report`: a selection, and how far it can be trusted, as one page for someone who does not use featsel."""
