title: The suspect is diabetic. Is the suspect male?
description: Weak evidence moves a strong prior only a little. All figures are illustrative, not statistics.
source: A classroom exercise with illustrative figures.
dims:
  sex: [male, female]
data:
  share_of_suspects[sex]: [0.8, 0.2]
  diabetes_rate[sex]: [0.12, 0.10]
  diabetic: yes
model: |
  suspect ~ Categorical(share_of_suspects)
  diabetic ~ Bernoulli(diabetes_rate[suspect])
ask:
  - P(suspect == "male")
