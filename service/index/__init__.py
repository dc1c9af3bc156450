"""The vector index: embedders, generations, and the passes that fill them."""
