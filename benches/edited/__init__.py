"""Projects that are edited and rebuilt, for `trace --changed`."""
