# What an analyst runs in R: read, convert to M values, limma, and write the table.
# Usage: Rscript file_to_report.R FOLDER. It prints the seconds of each stage.
suppressPackageStartupMessages({
  library(data.table)
  library(limma)
})
setwd(commandArgs(TRUE)[1])
setDTthreads(0)
stage <- function(name, code) cat(sprintf("%s %.1f s; ", name, system.time(code)[["elapsed"]]))
stage("read", {
  cells <- fread("methylation.tsv")
  samples <- fread("samples.tsv")
})
stage("convert", {
  beta <- as.matrix(cells, rownames = 1)
  values <- log2(beta / (1 - beta))
})
stage("limma", fit <- eBayes(lmFit(values, model.matrix(~status, samples))))
stage("write", fwrite(topTable(fit, 2, Inf), "limma.tsv", sep = "\t", row.names = TRUE))
