# Simulates values.tsv and samples.tsv, and writes the fits of lmerTest and MASS to peers.tsv.
set.seed(1)
person <- rep(1:40, rep(1:3, length.out = 40))
n <- length(person)
samples <- data.frame(
  sample = sprintf("S%02d", 1:n), person = person, case = person %% 2, group = letters[1:n %% 3 + 1],
  dose = round(rnorm(40)[person] + 0.6 * rnorm(n), 2), age = round(runif(n, 20, 80), 1)
)
values <- t(sapply(1:24, function(row) {
  m <- row / 30 * rnorm(40)[person] + 0.3 * rt(n, 6) + rnorm(1, 0, 0.2) * samples$dose +
    rnorm(1, 0, 0.3) * samples$case + 0.01 * samples$age
  if (row %% 4 == 0) m[sample(n, 3)] <- NA
  round(1 / (1 + 2^-m), 4)
}))
dimnames(values) <- list(sprintf("cg%08d", 1:24), samples$sample)

wald <- function(fit, covariance, at = 2) c(coef(fit)[[at]], sqrt(covariance[at, at]))
found <- t(apply(values, 1, function(beta) {
  data <- na.omit(cbind(samples, beta = beta, m = log2(beta / (1 - beta))))
  mixed <- suppressMessages(lmerTest::lmer(m ~ dose + age + (1 | person), data))
  huber <- function(formula) MASS::rlm(formula, data, maxit = 500, acc = 1e-8)
  dose <- huber(beta ~ dose + age)
  case <- huber(beta ~ case + age)
  group <- huber(beta ~ group + age)
  c(
    coef(summary(mixed))["dose", 1:2],
    wald(dose, sandwich::vcovHC(dose, type = "HC0")),
    wald(case, sandwich::vcovCL(case, data$person, type = "HC0", cadjust = FALSE)),
    wald(group, sandwich::vcovHC(group, type = "HC0"), 3)
  )
}))
colnames(found) <- paste0(rep(c("mixed", "dose", "clustered", "group"), each = 2), c("", "_se"))
save <- function(table, name, ...) write.table(table, name, sep = "\t", quote = FALSE, ...)
save(values, "values.tsv", col.names = NA)
save(samples, "samples.tsv", row.names = FALSE)
save(signif(found, 6), "peers.tsv", col.names = NA)
