"""Read counts of bisulfite and nanopore sequencing: a file for each sample, or two matrices."""
