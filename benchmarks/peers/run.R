# Runs one R peer. Each line of input is a JSON request {work, file}; each line of output its answer.
suppressPackageStartupMessages({
  library(MatchIt); library(twang); library(grf); library(dbarts); library(jsonlite); library(data.table)
})
options(optmatch_max_problem_size = Inf)

covariates <- function(d) setdiff(names(d), c("z", "y"))
model <- function(d) reformulate(covariates(d), "z")
weighted_effect <- function(d, w) {
  weighted.mean(d$y[d$z == 1], w[d$z == 1]) - weighted.mean(d$y[d$z == 0], w[d$z == 0])
}
by_matchit <- function(...) function(d) {
  fit <- matchit(model(d), data = d, ...)
  summary(fit)
  list(estimate = weighted_effect(d, fit$weights), weights = fit$weights)
}
strata <- function(...) by_matchit(method = "subclass", subclass = 5, estimand = "ATE", ...)

works <- list(
  matchit_strata = strata(),
  matchit_forest = strata(distance = "randomforest"),
  matchit_network = strata(distance = "nnet", distance.options = list(size = 10, decay = 0.1, trace = FALSE)),
  matchit_full = by_matchit(method = "full", estimand = "ATE"),
  matchit_nearest = by_matchit(method = "nearest", estimand = "ATT", link = "linear.logit", caliper = 0.2),
  twang = function(d) {
    fit <- ps(model(d), data = d, estimand = "ATE", stop.method = "es.mean", verbose = FALSE)
    w <- get.weights(fit, stop.method = "es.mean")
    list(estimate = weighted_effect(d, w), weights = w)
  },
  grf = function(d) {
    x <- model.matrix(~ . - 1, d[covariates(d)])
    effect <- average_treatment_effect(causal_forest(x, d$y, d$z, num.trees = 1000, seed = 1))
    list(estimate = effect[["estimate"]], se = effect[["std.err"]])
  },
  # With its own propensity score as one more column (Hahn, Murray and Carvalho 2020).
  bart = function(d) {
    x <- model.matrix(~ . - 1, d[covariates(d)])
    score <- colMeans(pnorm(bart(x, d$z, verbose = FALSE)$yhat.train))
    fit <- bart(cbind(x, score, z = d$z), d$y, cbind(x, score, z = 1 - d$z), verbose = FALSE)
    on_scale <- if (all(d$y %in% 0:1)) pnorm else identity
    effects <- (on_scale(fit$yhat.train) - on_scale(fit$yhat.test)) %*% (2 * d$z - 1) / nrow(d)
    list(estimate = mean(effects), se = sd(effects))
  }
)

peak_megabytes <- function() {
  line <- grep("VmHWM", readLines("/proc/self/status"), value = TRUE)
  as.numeric(gsub("[^0-9]", "", line)) / 1024
}

input <- file("stdin", "r")
while (length(line <- readLines(input, n = 1))) {
  request <- fromJSON(line)
  set.seed(1)
  start <- proc.time()[["elapsed"]]
  invisible(capture.output(answer <- suppressWarnings(
    works[[request$work]](fread(request$file, data.table = FALSE, stringsAsFactors = TRUE))
  )))
  answer$seconds <- proc.time()[["elapsed"]] - start
  answer$megabytes <- peak_megabytes()
  cat(toJSON(answer, auto_unbox = TRUE, digits = 8, na = "null"), "\n", sep = "")
  flush(stdout())
}
