"""Facts across the graph: lineage, personal data and scans."""
