"""Arrays in, arrays out: the conditionals that the models are composed of."""
