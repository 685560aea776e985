"""From a data frame and a spec to the arrays that an analysis works on."""
