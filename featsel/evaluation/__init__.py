"""Is a selection any good? Cross-validated measures, beside random columns and all of them."""
