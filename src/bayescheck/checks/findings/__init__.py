"""The reasons for a verdict, in words. Each module looks for one kind of fault."""
