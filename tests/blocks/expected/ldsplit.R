# Rscript ldsplit.R test_data/hapmap_chr22.bed > ldsplit.tsv
library(bigsnpr)
panel <- bed(commandArgs(TRUE)[1])
# `size` is in kb, so with SNPs placed 1 bp apart this is a band of 125.
correlation <- bed_cor(panel, size = 0.125, infos.pos = seq_len(ncol(panel)))
splits <- snp_ldsplit(correlation, thr_r2 = 0.107, min_size = 20, max_size = 150, max_K = 30,
                      max_r2 = 1, max_cost = Inf)
write.table(data.frame(K = splits$n_block, COST = splits$cost), sep = "\t", quote = FALSE,
            row.names = FALSE)
