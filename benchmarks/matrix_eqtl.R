# Rscript matrix_eqtl.R FOLDER N_SAMPLES. Prints the CPU seconds of MatrixEQTL's scan of all pairs,
# given the status, and how many pairs have p < 1e-5. The folder holds doubles, feature by feature.
suppressMessages(library(MatrixEQTL))
arguments <- commandArgs(trailingOnly = TRUE)
sliced <- function(name) {
  file <- file.path(arguments[1], name)
  values <- readBin(file, "double", file.size(file) / 8)
  data <- SlicedData$new(matrix(values, ncol = as.integer(arguments[2]), byrow = TRUE))
  if (nrow(data) > 2000) data$ResliceCombined(2000)
  data
}
inputs <- lapply(c("methylation", "expression", "status"), sliced)
seconds <- system.time(found <- suppressMessages(Matrix_eQTL_engine(
  inputs[[1]], inputs[[2]], inputs[[3]], output_file_name = NULL, pvOutputThreshold = 1e-5,
  verbose = FALSE
)))
cat("\n", sum(seconds[c("user.self", "sys.self")]), found$all$neqtls, "\n")
