"""`select`: the linear and kernel searches for a label, and the choice between them."""
