"""What every layer needs: errors, folders, progress, units and compiled kernels."""
