title: A monthly series, and a forecast
description: Each month keeps part of the last one's distance from the usual level. The three months with no value are forecast.
source: A first-order autoregression. The series is simulated, with level 50, carry-over 0.7 and noise 4.
dims: {month: 1..39}
data:
  sales[month]: [
    52.0, 48.2, 43.4, 44.4, 47.8, 53.0, 52.5, 49.6, 46.6, 50.6, 56.9, 56.0,
    49.2, 45.6, 53.3, 53.2, 45.3, 46.4, 42.8, 42.4, 42.8, 42.1, 46.7, 47.4,
    45.8, 48.7, 52.4, 45.1, 45.6, 43.0, 44.4, 40.9, 43.7, 45.5, 45.6, 42.7,
    NA, NA, NA]
model: |
  level ~ Normal(50, 10)
  carry_over ~ Uniform(-1, 1)
  noise ~ HalfNormal(10)
  sales[month] ~ Normal(level + carry_over * (sales[month - 1] - level), noise) where month > 1
ask:
  - E(sales[39])
