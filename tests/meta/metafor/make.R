# Writes cohorts.tsv and expected.tsv. Run it in this folder: Rscript make.R
# The files here are from metafor 3.8.1.
set.seed(1)
rows <- expected <- NULL
for (j in 1:40) {
  k <- if (j <= 8) 1 + j %% 3 else 5
  cohort <- sort(sample(5, k))
  se <- signif(0.02 * exp(rnorm(k, 0, 0.4)), 6)
  effect <- signif(rnorm(k, 0.03 * (j %% 4 == 0), sqrt(se^2 + (0.03 * (j %% 3 == 0))^2)), 6)
  cpg <- sprintf("cg%08d", j)
  fixed <- metafor::rma(effect, sei = se, method = "EE")
  random <- metafor::rma(effect, sei = se, method = "DL")
  without <- if (k > 1) metafor::leave1out(fixed) else list(estimate = NA, se = NA, pval = NA)
  rows <- rbind(rows, data.frame(cpg, cohort = LETTERS[cohort], effect, se,
    effect_without = without$estimate, se_without = without$se, p_value_without = without$pval))
  several <- if (k > 1) 1 else NA
  expected <- rbind(expected, data.frame(cpg, effect = c(fixed$beta), se = fixed$se,
    p_value = fixed$pval, cochran_q = fixed$QE * several, heterogeneity_p_value = fixed$QEp * several,
    i_squared = random$I2 / 100 * several, tau_squared = random$tau2 * several,
    effect_random = c(random$beta), se_random = random$se))
}
write.table(rows, "cohorts.tsv", sep = "\t", quote = FALSE, row.names = FALSE)
write.table(expected, "expected.tsv", sep = "\t", quote = FALSE, row.names = FALSE)
