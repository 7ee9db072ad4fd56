fit <- coef(lm(y ~ ., data.table::fread(commandArgs(TRUE)[1], stringsAsFactors = TRUE)))
fit <- fit[order(startsWith(names(fit), "group"))]  # the order in which pandas puts dummies
digits <- sprintf("%.17g", fit)
cat(sprintf('{"intercept": %s, "weights": [%s]}\n', digits[1], paste(digits[-1], collapse = ",")))
