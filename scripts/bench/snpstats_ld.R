# Rscript snpstats_ld.R PREFIX DEPTH: the band of LD that adjclust starts from.
if (!suppressMessages(require(snpStats, quietly = TRUE))) {
  cat("the R package snpStats is not installed")
  quit(status = 77)
}
arguments <- commandArgs(trailingOnly = TRUE)
fileset <- read.plink(arguments[1])
for (snps in split(seq_len(nrow(fileset$map)), fileset$map$chromosome)) {
  depth <- min(as.integer(arguments[2]), length(snps) - 1)
  band <- ld(fileset$genotypes[, snps], depth = depth, stats = "R.squared")
}
