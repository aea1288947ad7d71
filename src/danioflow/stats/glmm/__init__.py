"""The binomial mixed model: its formula interface, and the parts that its engines share."""
