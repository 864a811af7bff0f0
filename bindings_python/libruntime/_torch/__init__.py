"""The PyTorch front end. Importing its modules imports PyTorch and torch-mlir."""
