"""The TypeScript client: parts that are joined into one file, and types made for them."""
