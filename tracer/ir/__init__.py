"""Reading, checking and editing MLIR modules, whoever wrote them."""
