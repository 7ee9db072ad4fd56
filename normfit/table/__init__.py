"""Files to blocks of typed columns. The only place that parses."""
