"""What every other package needs: errors, atomic files, compiled kernels, threads, progress and intervals."""
