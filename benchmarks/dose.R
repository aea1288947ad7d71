# Analyse the dose series in each CSV file given, and print the CPU seconds.
suppressMessages({library(drc); library(multcomp)})
tables <- lapply(commandArgs(TRUE), read.csv)
time_cpu <- function(analyse) sum(system.time(for (d in tables) analyse(d))[1:2])
fit_curve <- function(d) {
  ED(drm(value ~ dose, data = d, fct = LL.4()), 50, interval = "delta", display = FALSE)
}
analyse_series <- function(d) {
  d$group <- factor(d$dose)
  plate <- if (max(d$plate) > 0) "+ factor(plate)" else ""
  summary(glht(lm(paste("value ~ group", plate), d), mcp(group = "Dunnett")))
  summary(lm(paste("value ~ as.integer(group)", plate), d))
  try(drm(value ~ dose, data = d, fct = BC.5()), silent = TRUE)
  fit_curve(d)
}
cat(time_cpu(fit_curve), time_cpu(analyse_series), "\n")
