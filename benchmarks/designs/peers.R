# The t of one coefficient at each CpG, by lmerTest or by MASS::rlm with sandwich's HC0 errors.
# Usage: Rscript peers.R mixed|robust FORMULA FOLDER
# FOLDER holds values.tsv (CpGs x samples) and samples.tsv. It gets t.tsv, with a column for each
# coefficient, and seconds.txt. The formula's response is y.
arguments <- commandArgs(TRUE)
setwd(arguments[3])
values <- as.matrix(read.delim("values.tsv", row.names = 1))
samples <- read.delim("samples.tsv", row.names = 1)
formula <- as.formula(arguments[2])

mixed <- function(y) {
  fit <- suppressMessages(lmerTest::lmer(formula, cbind(samples, y = y)))
  coef(summary(fit))[, "t value"]
}
robust <- function(y) {
  fit <- MASS::rlm(formula, cbind(samples, y = y), maxit = 200)
  coef(fit) / sqrt(diag(sandwich::vcovHC(fit, type = "HC0")))
}
test <- get(arguments[1])
invisible(test(values[1, ])) # loads the packages, which must not count in the time
seconds <- system.time(found <- t(apply(values, 1, test)))[["user.self"]]
write.table(found, "t.tsv", sep = "\t", quote = FALSE)
writeLines(as.character(seconds), "seconds.txt")
