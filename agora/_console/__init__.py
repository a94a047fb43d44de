"""The page that a browser gets at a receiver's URL."""
