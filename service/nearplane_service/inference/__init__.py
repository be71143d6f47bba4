"""From a model, rows and options to results, for every route and protocol. It knows no HTTP."""
