# Rscript bigsnpr_split.R PREFIX THREADS: 50 independent regions from a band of 1,000 SNPs.
if (!suppressWarnings(suppressMessages(require(bigsnpr, quietly = TRUE)))) {
  cat("this Rscript lacks bigsnpr; name another with --bigsnpr")
  quit(status = 77)
}
# Its threads call no BLAS here, and it may use every core that we do.
options(bigstatsr.check.parallel.blas = FALSE, default.nproc.blas = NULL, bigstatsr.ncores.max = Inf)
arguments <- commandArgs(trailingOnly = TRUE)
fileset <- bed(paste0(arguments[1], ".bed"))
# The window is in kb, so with ranks as positions a size of 1 is 1,000 SNPs.
band <- bed_cor(fileset, size = 1, infos.pos = seq_len(ncol(fileset)), ncores = as.integer(arguments[2]))
regions <- snp_ldsplit(band, thr_r2 = 0.02, min_size = 100, max_size = 1500, max_K = 50, max_r2 = 1, max_cost = Inf)
