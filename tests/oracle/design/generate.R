# Simulates the tables in this directory and writes R's results for them to expected.json.
# Run it here, with Rscript generate.R.
suppressMessages({library(lmerTest); library(emmeans); library(clubSandwich)})
emm_options(lmer.df = "satterthwaite", msg.interaction = FALSE)
set.seed(1)
control <- lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-12))
draw <- function(levels, sd) rnorm(nlevels(factor(levels)), 0, sd)[factor(levels)]

# Adds the design columns and y, writes NAME.csv, and returns the table as stored.
store <- function(d, name, mean, recording = d$plate) {
  d$individual <- paste(d$plate, d$animal)
  d$recording <- recording
  d$y <- round(mean + rnorm(nrow(d)), 4)
  write.csv(d[names(d) != "animal"], paste0(name, ".csv"), row.names = FALSE, quote = FALSE)
  read.csv(paste0(name, ".csv"), stringsAsFactors = TRUE)
}
cross <- function(size, plates, ...) {
  d <- expand.grid(replicate = seq_len(size), ..., plate = paste0("p", seq_len(plates)))
  d$animal <- seq_len(nrow(d))
  d[-1]
}
repeat_at <- function(d, column, labels) merge(d, setNames(data.frame(labels), column))

terms <- function(fit) {
  a <- anova(fit, type = 3)
  data.frame(term = rownames(a), f = a$`F value`, df_effect = a$NumDF, df = a$DenDF, p = a$`Pr(>F)`)
}
row <- function(x) with(summary(x), list(estimate = estimate, se = SE, df = df, p = p.value))
main <- function(fit) row(contrast(emmeans(fit, ~group), "revpairwise"))
interaction <- function(fit) row(contrast(emmeans(fit, ~group * second), interaction = "revpairwise"))
robust <- function(fit, cluster, term) {
  x <- coef_test(fit, "CR2", cluster = cluster, coefs = term)
  list(estimate = x$beta, se = x$SE, df = x$df_Satt, p = x$p_Satt)
}
out <- list()

d <- cross(5, 3, group = c("a", "b"), second = c("x", "y"))
d <- store(d, "factorial", draw(d$plate, 1) + 0.8 * (d$group == "b" & d$second == "y"))
fit <- lmer(y ~ group * second + (1 | plate), d, control = control)
out$factorial <- list(
  terms = terms(fit), main = main(fit), interaction = interaction(fit),
  means = summary(emmeans(fit, ~group * second))$emmean,
  within_x = with(d[d$second == "x", ], robust(lm(y ~ group + plate), individual, "groupb")))

d <- cross(4, 2, group = c("a", "b", "c"), second = c("x", "y", "z"))
d <- store(d, "factorial_3x3", draw(d$plate, 1) + 0.9 * (d$group == "b" & d$second == "y"))
out$factorial_3x3 <- list(terms = terms(lmer(y ~ group * second + (1 | plate), d, control = control)))

d <- repeat_at(cross(12, 1, group = c("a", "b")), "second", c("x", "y"))
d <- store(d, "repeated", draw(d$animal, 1.5) + (d$group == "b" & d$second == "y"))
fit <- lmer(y ~ group * second + (1 | individual), d, control = control)
out$repeated <- list(
  terms = terms(fit), main = main(fit), interaction = interaction(fit),
  clustered = robust(lm(y ~ group * second, d), d$individual, "groupb:secondy"))

d <- repeat_at(cross(10, 1, group = c("a", "b", "c")), "second", c("t1", "t2", "t3", "t4"))
d <- store(d, "time_course", draw(d$animal, 1.5) + (d$second > "t2") * (draw(d$animal, 1.5) + (d$group == "b")))
wide <- reshape(d[c("individual", "group", "second", "y")], direction = "wide",
                idvar = c("individual", "group"), timevar = "second")
corrected <- anova(lm(as.matrix(wide[-(1:2)]) ~ group, wide), X = ~1, test = "Spherical")
out$time_course <- list(
  terms = terms(lmer(y ~ group * second + (1 | individual), d, control = control)),
  huynh_feldt_p = corrected$`H-F Pr`[1:2])

d <- cross(6, 6, second = c("x", "y"))
d$group <- ifelse(as.integer(d$plate) > 3, "b", "a")
d <- store(d, "split_plot", draw(d$plate, 1) + (d$group == "b" & d$second == "y"))
fit <- lmer(y ~ group * second + (1 | plate), d, control = control)
out$split_plot <- list(terms = terms(fit), main = main(fit), interaction = interaction(fit))

d <- repeat_at(cross(8, 5), "group", c("a", "b"))
recording <- paste(d$plate, d$group)
d <- store(d, "paired_plates", draw(d$plate, 3) + draw(recording, 1) + draw(d$animal, 1) + (d$group == "b"), recording)
fit <- lmer(y ~ group + (1 | plate) + (1 | recording) + (1 | individual), d, control = control)
out$paired_plates <- list(main = main(fit))

d <- cross(12, 3, group = c("a", "b"))[-c(1:5, 30:32, 50:51, 70), ]
d$length <- round(rnorm(nrow(d)), 3)
d <- store(d, "unbalanced", draw(d$plate, 1) + d$length + (d$group == "b") * rnorm(nrow(d), 1))
out$unbalanced <- list(main = robust(lm(y ~ group + plate + length, d), d$individual, "groupb"))

d <- expand.grid(column = 1:12, row = 1:8, plate = c("p1", "p2"))
d$animal <- d$well <- paste0(LETTERS[d$row], d$column)
d$group <- ifelse((d$row + d$column) %% 2, "a", "b")
d <- store(d, "repeated_layout", draw(d$well, 0.7) + 0.3 * (d$group == "b"))
out$repeated_layout <- list(main = robust(lm(y ~ group + plate, d), d$well, "groupb"))

d <- expand.grid(column = 1:12, row = 1:8, plate = c("p1", "p2"))
d$animal <- d$well <- paste0(LETTERS[d$row], d$column)
d$group <- ifelse(d$row > 4, "b", "a")
d$edge <- d$row %in% c(1, 8) | d$column %in% c(1, 12)
d <- store(d, "rows", draw(d$row, 0.5) + draw(d$column, 0.5) + 0.5 * d$edge + 0.6 * (d$group == "b"))
fit <- lmer(y ~ group + plate + edge + (1 | row) + (1 | column), d, control = control)
out$rows <- list(main = main(fit))

jsonlite::write_json(out, "expected.json", auto_unbox = TRUE, digits = NA, pretty = TRUE)
