"""Makes mutants the slow way, by editing the source and building it, to judge `pathlode mutate`."""
