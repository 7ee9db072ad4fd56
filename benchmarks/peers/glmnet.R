rows <- data.table::fread(commandArgs(TRUE)[1])
search <- glmnet::cv.glmnet(as.matrix(rows[, !"y"]), rows$y, nfolds = 5, standardize = FALSE)
digits <- sprintf("%.17g", as.numeric(coef(search, s = "lambda.min")))
cat(sprintf('{"intercept": %s, "weights": [%s]}\n', digits[1], paste(digits[-1], collapse = ",")))
