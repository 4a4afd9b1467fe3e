# DSS's two tests of folders of coverage files, each timed from the files to its tables.
# Rscript read_counts_dss.R FOLDER...
suppressPackageStartupMessages({library(DSS); library(data.table)})

read_all <- function() {
  tables <- lapply(file.path(folder, samples$file), function(path) {
    rows <- fread(path)
    data.frame(chr = rows[[1]], pos = rows[[2]], N = rows[[5]] + rows[[6]], X = rows[[5]])
  })
  makeBSseqData(tables, samples$sample)
}

tests <- list(
  DMLtest = function() {
    found <- DMLtest(read_all(), samples$sample[samples$y == 1], samples$sample[samples$y == 0],
                     smoothing = FALSE, ncores = 1)
    callDMR(found)
    data.frame(pos = found$pos, p_value = found$pval, q_value = found$fdr)
  },
  DMLfit.multiFactor = function() {
    found <- DMLtest.multiFactor(DMLfit.multiFactor(read_all(), samples, ~y), coef = "y")
    callDMR(found)
    data.frame(pos = found$pos, p_value = found$pvals, q_value = found$fdrs)
  }
)
for (folder in commandArgs(trailingOnly = TRUE)) {
  samples <- read.delim(file.path(folder, "samples.tsv"))
  for (name in names(tests)) {
    times <- system.time(capture.output(found <- suppressWarnings(tests[[name]]())))
    seconds <- sum(times[c("user.self", "sys.self", "user.child", "sys.child")])
    fwrite(cbind(found, seconds), file.path(folder, paste0(name, ".csv")))
  }
}
