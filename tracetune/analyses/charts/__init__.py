"""The numbers behind the histograms, plots and matrices."""
