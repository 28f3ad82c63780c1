"""The contract cases, in one module for each group. `common` has what the groups share."""
