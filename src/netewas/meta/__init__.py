"""Meta-analysis of cohorts that share only their summary statistics."""
