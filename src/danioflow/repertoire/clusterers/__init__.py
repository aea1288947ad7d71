"""The seven clustering algorithms of Zhang et al. 2013. Cluster labels start at 0."""
