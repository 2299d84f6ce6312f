# Rscript mclust_reference.R > mclust_reference.tsv
suppressMessages(library(mclust))
set.seed(1)
sets <- list(
  even = c(rnorm(30), rnorm(30, 4)),
  overlapping = c(rnorm(40), rnorm(40, 2.5)),
  lopsided = c(rnorm(55), rnorm(8, 5)),
  tight_and_wide = c(rnorm(30, 0, 0.2), rnorm(30, 4, 1.5))
)
rows <- lapply(names(sets), function(name) {
  x <- round(sets[[name]], 4)
  fit <- function(models) {
    Mclust(x, G = 2, modelNames = models, control = emControl(tol = 1e-10), verbose = FALSE)
  }
  upper <- function(model) round(model$z[, which.max(model$parameters$mean)], 4)
  data.frame(
    set = name, x = x, equal = upper(fit("E")), unequal = upper(fit("V")),
    equal_likelihood = round(fit("E")$loglik, 4), unequal_likelihood = round(fit("V")$loglik, 4),
    chosen = as.integer(upper(fit(c("E", "V"))) > 0.5)
  )
})
write.table(do.call(rbind, rows), sep = "\t", quote = FALSE, row.names = FALSE)
