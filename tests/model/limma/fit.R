# Writes the three tables of this folder. Run it here with Rscript.
library(limma)
set.seed(21)
n <- 48
samples <- data.frame(
  sample = sprintf("S%02d", 1:n), status = rep(0:1, n / 2), sex = rep(c("f", "f", "m", "m"), n / 4),
  group = rep(c("a", "b", "c"), each = n / 3), age = round(runif(n, 20, 80), 1)
)
# Uniform errors have no outliers. The variances are those of limma's prior with 6 df.
values <- matrix(runif(150 * n, -sqrt(3), sqrt(3)), 150) * sqrt(6 / rchisq(150, 6))
effects <- with(samples, rbind(status, status * (sex == "m"), group == "c", age / 40))
values[1:20, ] <- values[1:20, ] + effects[rep(1:4, 5), ]
values <- round(values, 3)
dimnames(values) <- list(sprintf("cg%08d", 1:150), samples$sample)

tested <- function(name, formula, contrast) {
  design <- model.matrix(formula, samples)
  weights <- matrix(0, ncol(design), length(contrast), dimnames = list(colnames(design), NULL))
  for (k in seq_along(contrast)) weights[names(contrast[[k]]), k] <- contrast[[k]]
  fit <- eBayes(contrasts.fit(lmFit(values, design), weights))
  data.frame(
    test = name, cpg = rownames(values), effect = fit$coefficients[, 1],
    se = fit$stdev.unscaled[, 1] * sqrt(fit$s2.post), p_value = fit$F.p.value
  )[1:40, ]
}
found <- rbind(
  tested("classes", ~ status + age, list(c(status = 1))),
  tested("slope", ~ age + sex, list(c(age = 1))),
  tested("interaction", ~ status * sex + age, list(c(`status:sexm` = 1))),
  tested("contrast", ~ group + age, list(c(groupc = 1, groupb = -1))),
  tested("joint", ~ group + age, list(c(groupb = 1), c(groupc = 1)))
)
found[3:5] <- signif(found[3:5], 6)
write.table(samples, "samples.tsv", sep = "\t", quote = FALSE, row.names = FALSE)
write.table(values, "values.tsv", sep = "\t", quote = FALSE)
write.table(found, "limma.tsv", sep = "\t", quote = FALSE, row.names = FALSE)
