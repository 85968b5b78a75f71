"""The jobs. This is the only package that imports Ray: it places work that others define."""
