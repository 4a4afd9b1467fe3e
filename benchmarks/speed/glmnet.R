# Rscript glmnet.R FILE N_SAMPLES ALPHA FAMILY. The file holds doubles: the response (for "cox" the
# times and then the events), and then each feature.
suppressMessages(library(glmnet))
arguments <- commandArgs(trailingOnly = TRUE)
columns <- matrix(readBin(arguments[1], "double", file.size(arguments[1]) / 8), as.integer(arguments[2]))
family <- arguments[4]
y <- if (family == "cox") survival::Surv(columns[, 1], columns[, 2]) else columns[, 1]
x <- columns[, -seq_len(NCOL(y))]
seconds <- replicate(15, {
  start <- proc.time()
  fit <- glmnet(x, y, family = family, alpha = as.numeric(arguments[3]), nlambda = 20,
                lambda.min.ratio = 0.1)
  stopifnot(length(fit$lambda) == 20)
  sum((proc.time() - start)[c("user.self", "sys.self")])
})
cat(min(seconds))
