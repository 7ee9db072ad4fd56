# fixest.R FILE EFFECTS, with the effects joined by +. The errors are clustered by firm.
arguments <- commandArgs(TRUE)
cores <- parallel::detectCores()
rows <- data.table::fread(arguments[1], nThread = cores)
model <- as.formula(paste("y ~ f0 + f1 + f2 |", arguments[2]))
fit <- fixest::feols(model, rows, cluster = ~firm, nthreads = cores)
listed <- function(values) paste(sprintf("%.17g", values), collapse = ",")
cat(sprintf('{"weights": [%s], "std_errors": [%s]}\n', listed(coef(fit)), listed(fixest::se(fit))))
