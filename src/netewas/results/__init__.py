"""What all results share: the record of a run, saving and loading. It knows no analysis."""
