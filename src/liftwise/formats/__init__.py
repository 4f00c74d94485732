"""One reader for each language. Readers produce the objects of `liftwise.logic` and run nothing."""
